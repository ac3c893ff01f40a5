// What passes between an attached task's supervisor and the user's console, by way of the worker
// and the coordinator. Each side sends one batch of bytes and then waits to be asked for the next,
// so nothing piles up on the way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "policies/core/time.hpp"

namespace berth::runtime {

struct WindowSize {
    std::uint16_t rows = 0;
    std::uint16_t columns = 0;

    friend bool operator==(const WindowSize&, const WindowSize&) = default;

    static auto fields(auto& self) { return std::tie(self.rows, self.columns); }
};

/// Which of a task's streams are a terminal. The others are pipes.
struct Attachment {
    bool has_terminal_input = false;
    bool has_terminal_output = false;
    bool has_terminal_errors = false;
    WindowSize size;
    std::string control_keys;  ///< As termios has them; empty for the usual ones.

    /// One terminal keeps the order of both streams, and cannot tell them apart.
    [[nodiscard]] bool merges_errors() const { return has_terminal_output && has_terminal_errors; }

    static auto fields(auto& self) {
        return std::tie(self.has_terminal_input, self.has_terminal_output, self.has_terminal_errors,
                        self.size, self.control_keys);
    }
};

/// The answer to InputWanted.
struct Input {
    std::string bytes;
    bool is_last = false;
    WindowSize size;

    static auto fields(auto& self) { return std::tie(self.bytes, self.is_last, self.size); }
};

/// The answer to Output. It may have the task's pipes closed, as their reader did long ago.
struct OutputShown {
    bool closes_output = false;
    bool closes_errors = false;

    static auto fields(auto& self) { return std::tie(self.closes_output, self.closes_errors); }
};

/// The answer to Suspended.
struct Continue {};

using ConsoleCommand = std::variant<Input, OutputShown, Continue>;

/// Bytes of one stream, or where they lie in its log if there were too many to send.
struct OutputPiece {
    bool is_errors = false;
    std::string bytes;
    std::uint64_t log_offset = 0;
    std::uint64_t log_bytes = 0;

    static auto fields(auto& self) {
        return std::tie(self.is_errors, self.bytes, self.log_offset, self.log_bytes);
    }
};

struct Output {
    std::vector<OutputPiece> pieces;

    static auto fields(auto& self) { return std::tie(self.pieces); }
};

struct InputWanted {};

/// The task was stopped by Ctrl-Z.
struct Suspended {};

using ConsoleEvent = std::variant<Output, InputWanted, Suspended>;

/// Ctrl-C has ended the task, or has failed to again and again. Either way the run is to stop.
struct InterruptedByKey {
    Seconds longest_grace = never;

    static auto fields(auto& self) { return std::tie(self.longest_grace); }
};

}  // namespace berth::runtime
