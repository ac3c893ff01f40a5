// The kinds of file that scripts write. A format sees only bytes, and a FollowedFile feeds it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "runtime/reading/patterns.hpp"
#include "runtime/reading/reading.hpp"

namespace berth::runtime {

class Format {
public:
    virtual ~Format() = default;

    /// Reads the whole lines or records at the start of `bytes`, and returns their length, which
    /// is more than it was given if it skips one. The rest comes again, with what follows it. With
    /// `is_all`, nothing will follow.
    [[nodiscard]] virtual std::uint64_t take(std::string_view bytes, bool is_all,
                                             Findings& found) = 0;

    /// Gives what it has held back in case more came. Call it when the file has stopped growing.
    virtual void settle(Findings& /*found*/) {}

    /// Whether the format can find its place again from anywhere in a file.
    [[nodiscard]] virtual bool can_skip() const { return false; }

    /// Says that the next bytes do not follow on from the last. Requires `can_skip`.
    virtual void skip_ahead() {}

    /// The most bytes that one line or record may have.
    [[nodiscard]] virtual std::size_t longest_record() const { return std::size_t{1} << 16U; }

    /// Whether the file is written anew, and not appended to, when it changes.
    [[nodiscard]] virtual bool is_one_document() const { return false; }
};

/// A rank's output, or a log like it. With patterns, no other names are taken from it.
[[nodiscard]] std::unique_ptr<Format> text_format(record::MetricSource source,
                                                  std::span<const CompiledPattern> patterns);
[[nodiscard]] std::unique_ptr<Format> csv_format();
[[nodiscard]] std::unique_ptr<Format> json_format(record::MetricSource source);
[[nodiscard]] std::unique_ptr<Format> tensorboard_format();

/// A format in which each line stands for itself.
class LineFormat : public Format {
public:
    [[nodiscard]] std::uint64_t take(std::string_view bytes, bool is_all, Findings& found) final;
    [[nodiscard]] bool can_skip() const final { return true; }
    void skip_ahead() final { is_in_lost_line_ = true; }

private:
    virtual void read_line(std::string_view line, Findings& found) = 0;

    bool is_in_lost_line_ = false;
};

}  // namespace berth::runtime
