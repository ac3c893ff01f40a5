#include "launcher/config/time_limit.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/input/quantities.hpp"
#include "base/text.hpp"
#include "launcher/terminal/console.hpp"
#include "runtime/process/ask_shell.hpp"

namespace berth::launcher {
namespace {

/// Slurm before 23.02 has no variable for it. Its answer is "[days-][hours:]minutes:seconds".
std::optional<Seconds> ask_slurm_for_time_left(long long job, bool has_limit) {
    // One task of an array has the array's own id, by which squeue lists them all.
    const std::string answer =
        runtime::ask_shell(fmt::format("timeout 20 squeue -h -j {} -o '%A %L' 2> /dev/null", job))
            .output;
    for (const std::string_view line : split(answer, "\n")) {
        const auto words = split(line);
        if (words.size() != 2 || to_integer(words[0]) != job) continue;
        const std::string left(words[1]);
        const auto colons = std::ranges::count(left, ':');
        return colons == 0 ? std::nullopt : parse_duration(colons == 1 ? "0:" + left : left);
    }
    if (!has_limit) {
        print_warning(
            "squeue did not say when this allocation ends; give --time-limit to stop in time");
    }
    return std::nullopt;
}

}  // namespace

std::optional<Time> time_limit_of(std::optional<Time> given, const Environment& environment,
                                  Time now) {
    // Slurm gives a job with no limit a year.
    constexpr Seconds no_limit = 300 * seconds_per_day;
    std::optional<Time> end = to_double(lookup(environment, "SLURM_JOB_END_TIME").value_or(""));
    if (const auto job = to_integer(lookup(environment, "SLURM_JOB_ID").value_or(""));
        job && !end) {
        if (const auto left = ask_slurm_for_time_left(*job, given.has_value())) end = now + *left;
    }
    if (!end || *end <= 0 || *end >= now + no_limit) return given;
    return std::min(*end, given.value_or(never));
}

}  // namespace berth::launcher
