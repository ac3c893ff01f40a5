#include "launcher/run/time_limit.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/input/quantities.hpp"
#include "base/text.hpp"
#include "launcher/terminal/console.hpp"
#include "runtime/process/ask_shell.hpp"

namespace berth::launcher {
namespace {

/// For the last readings, the HDF5 file and the report; less in a short allocation.
constexpr Seconds time_to_finish = 15;
constexpr double most_share_to_finish = 0.1;

/// Of the time: the longest grace that is given whole, and what is given in place of a longer one.
constexpr double longest_grace_share = 0.8;
constexpr double reduced_grace_share = 0.2;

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

void fit_into_time(Policy& policy, Time now, Time limit) {
    const Seconds left = std::max(0.0, limit - now);
    policy.ends_at = limit - std::min(time_to_finish, most_share_to_finish * left);
    policy.longest_grace = longest_grace_share * left;
    policy.reduced_grace = reduced_grace_share * left;
}

}  // namespace berth::launcher
