// Where the commands and pipelines of a shell script are. It follows sh's grammar and the usual
// parts of bash's, and expands nothing.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace berth::runtime {

/// Offsets into the script.
struct TextSpan {
    std::size_t begin = 0;
    std::size_t end = 0;

    [[nodiscard]] std::string_view in(std::string_view text) const {
        return text.substr(begin, end - begin);
    }
};

struct SimpleCommand {
    std::vector<TextSpan> words;  ///< At least one; with their quotes, and without redirections.
    TextSpan whole;
    bool reads_a_pipe = false;
};

struct ShellOutline {
    /// Each command comes after those that are substituted into it.
    std::vector<SimpleCommand> commands;

    /// The pipelines of several stages, without any `!` in front.
    std::vector<TextSpan> pipelines;
};

/// Nothing if the script's quotes or brackets do not match, or it is too long or too deep to be a
/// command.
[[nodiscard]] std::optional<ShellOutline> outline_of(std::string_view script);

}  // namespace berth::runtime
