// The server-sent events of a streamed answer.
#pragma once

#include "wire/openai/answer.hpp"

namespace berth::wire {

inline constexpr std::string_view last_event = "data: [DONE]\n\n";

/// Finds whole events in bytes that come in any pieces.
class EventSplitter {
public:
    void add(std::string_view bytes);

    /// The next event with its blank line, until the next `add`; nothing if it is not whole yet.
    [[nodiscard]] std::optional<std::string_view> next();

    /// The start of an event that is not whole yet.
    [[nodiscard]] std::string_view rest() const { return std::string_view(bytes_).substr(start_); }

private:
    std::string bytes_;
    std::size_t start_ = 0;
    std::size_t line_ = 0;  ///< Where the first line that has not been looked at starts.
};

struct StreamEvent {
    enum class Kind : std::uint8_t {
        comment,  ///< It has no data.
        chunk,
        usage,  ///< It has counts of tokens, and no choice.
        error,
        done,
    };

    Kind kind = Kind::comment;
    bool has_token = false;
    bool has_finish_reason = false;
    bool is_aborted = false;
    std::optional<Usage> usage;
};

[[nodiscard]] StreamEvent read_event(std::string_view event);

[[nodiscard]] std::string error_event(const ProtocolError& error);

}  // namespace berth::wire
