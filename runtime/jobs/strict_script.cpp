#include "runtime/jobs/strict_script.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "runtime/jobs/shell_outline.hpp"

namespace berth::runtime {
namespace {

/// 141 is SIGPIPE's, which no later stage can have caused in the last one.
constexpr const char* pipeline_status =
    "berth_piped() { local code=0; while (($# > 1)); do (($1 == 0 || $1 == 141)) || code=$1; "
    "shift; done; return $(($1 ? $1 : code)); }; ";

/// A stop reaches every stage. If `tee` died of it, a trainer would die of its next line of output,
/// in the middle of saving. Filters end anyway when their input does.
constexpr const char* ignore_stops = "{ trap '' HUP INT QUIT TERM USR1 USR2; ";

bool is_filter(std::string_view program) {
    static const auto filters = split(
        "awk bzip2 cat cut egrep fgrep gawk grep gzip head mawk nl pigz pv sed sort tail "
        "tee tr ts uniq wc xz zstd");
    return std::ranges::count(filters, program.substr(program.rfind('/') + 1)) > 0;
}

/// A script that is being stopped must get to its save, though it waits for a child that failed.
bool handles_a_stop(const SimpleCommand& command, std::string_view script) {
    if (command.words.size() < 3 || command.words[0].in(script) != "trap") return false;
    const std::string_view action = command.words[1].in(script);
    if (action.find_first_not_of("'\"-0123456789") == std::string_view::npos) return false;
    static const auto stops = split("HUP INT QUIT TERM USR1 USR2 1 2 3 10 12 15");
    return std::ranges::any_of(command.words, [&](const TextSpan& word) {
        const std::string_view name = word.in(script);
        return std::ranges::count(stops, name.substr(name.starts_with("SIG") ? 3 : 0)) > 0;
    });
}

std::size_t start_of_own_pipefail(const ShellOutline& outline, std::string_view script) {
    for (const SimpleCommand& command : outline.commands) {
        if (command.words.front().in(script) != "set") continue;
        for (const TextSpan& word : command.words) {
            if (word.in(script) == "pipefail") return word.begin;
        }
    }
    return std::string_view::npos;
}

/// /bin/sh may be dash, for which `train &> log` starts train in the background, and succeeds.
bool is_written_for_bash(const ShellOutline& outline, std::string_view script) {
    static const auto marks = split("&>,<(,>(,<<<,[[ ", ",");
    const auto is_there = [&](std::string_view mark) {
        return script.find(mark) != std::string_view::npos;
    };
    return std::ranges::any_of(marks, is_there) ||
           std::ranges::any_of(outline.commands, [&](const SimpleCommand& command) {
               return command.words.front().in(script) == "source";
           });
}

}  // namespace

StrictScript strict_script(std::string script) {
    const std::optional<ShellOutline> outline = outline_of(script);
    if (!outline) {
        const bool needs_bash = is_among('|', script) || is_written_for_bash({}, script);
        return {needs_bash ? "set -o pipefail; " : "", std::move(script)};
    }
    const std::size_t own_pipefail = start_of_own_pipefail(*outline, script);

    std::map<std::size_t, std::string> insertions;
    for (const SimpleCommand& command : outline->commands) {
        if (handles_a_stop(command, script)) {
            insertions[command.words[1].begin] += "'set +e; '";
        } else if (command.words.front().in(script) == "wait") {
            // bash would decide to exit before it ran the trap that cut the wait short.
            insertions[command.whole.begin] += "{ ";
            insertions[command.whole.end] += " || (exit $?); }";
        }
        if (!command.reads_a_pipe || !is_filter(command.words.front().in(script))) continue;
        insertions[command.whole.begin] += ignore_stops;
        insertions[command.whole.end] += "; }";
    }
    for (const TextSpan& pipeline : outline->pipelines) {
        if (pipeline.begin > own_pipefail) continue;
        insertions[pipeline.begin] += "{ ";
        insertions[pipeline.end] += "; berth_piped ${PIPESTATUS[@]}; }";
    }
    const bool needs_bash = !outline->pipelines.empty() || own_pipefail != std::string::npos ||
                            is_written_for_bash(*outline, script);
    StrictScript strict{needs_bash ? pipeline_status : "", ""};
    std::size_t copied = 0;
    for (const auto& [place, text] : insertions) {
        strict.body.append(script, copied, place - copied).append(text);
        copied = place;
    }
    strict.body.append(script, copied);
    return strict;
}

}  // namespace berth::runtime
