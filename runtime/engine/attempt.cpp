#include "runtime/engine/attempt.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>

#include <fmt/format.h>

#include "record/folder/run_folder.hpp"
#include "runtime/jobs/job_secrets.hpp"

namespace berth::runtime {
namespace {

/// sigabbrev_np would do, but needs a newer glibc than many clusters have.
std::string signal_name(int number) {
    static const std::map<int, const char*> names{
        {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
        {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
        {SIGKILL, "SIGKILL"}, {SIGUSR1, "SIGUSR1"}, {SIGSEGV, "SIGSEGV"}, {SIGUSR2, "SIGUSR2"},
        {SIGPIPE, "SIGPIPE"}, {SIGALRM, "SIGALRM"}, {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"},
        {SIGXFSZ, "SIGXFSZ"}};
    const auto name = names.find(number);
    return name != names.end() ? name->second : fmt::format("signal {}", number);
}

/// As in "rank 1 on node2:0 (GPU 2) was killed by SIGSEGV".
std::string describe_failure(const Cluster& cluster, std::size_t rank, SlotId slot,
                             const ProcessExit& exit) {
    const auto& gpu = cluster.slots[slot].gpu;
    const std::string who = fmt::format("rank {} on {}{}", rank, cluster.label(slot),
                                        gpu ? " (GPU " + gpu->visible_as + ")" : "");
    if (exit.signal == 0) return fmt::format("{} exited with code {}", who, exit.code);
    return fmt::format("{} was killed by {}{}", who, signal_name(exit.signal),
                       exit.signal == SIGKILL ? ", which berth did not send (out of memory?)" : "");
}

/// As the `timeout` command exits.
constexpr int exit_timed_out = 124;

void blame(Attempt& attempt, std::size_t place, const Cluster& cluster, const JobSpec& job) {
    record::AttemptRow& row = attempt.row;
    row.failed_rank = attempt.rank_at[place];
    const auto rank = static_cast<std::size_t>(row.failed_rank);
    const ProcessExit& exit = attempt.failed_exits.at(row.failed_rank);
    row.exit_code = exit.code;
    row.failure = describe_failure(cluster, rank, attempt.slots[place], exit);
    if (!exit.log_ending.empty()) {
        row.log = record::RunFolder{}.log_stem(job.folder(), row.attempt, rank).string() +
                  exit.log_ending;
    }
    row.log_tail = masked_output(job, exit.last_errors);
}

}  // namespace

void Attempt::note_peak_ram(std::int32_t rank, const ProcessExit& exit, const JobSpec& job) {
    if (exit.peak_ram_bytes == 0) return;
    const std::size_t its_slots = std::ranges::equal_range(rank_at, rank).size();
    const std::size_t its_ranks = its_slots * job.job_template->ranks / slots.size();
    const std::uint64_t each = exit.peak_ram_bytes / std::max<std::size_t>(its_ranks, 1);
    row.peak_ram_bytes = std::fmax(row.peak_ram_bytes, static_cast<double>(each));
}

void Attempt::close(const AttemptEnded& ended, const Cluster& cluster, const JobSpec& job) {
    using record::EndReason;
    row.state = outcome_of(ended.cause);
    row.crowding = ended.crowding;
    if (!ended.cause) {
        row.exit_code = 0;
        return;
    }
    const auto end = [this](EndReason reason, std::string words) {
        row.end_reason = reason;
        row.failure = std::move(words);
    };
    switch (*ended.cause) {
        case StopCause::rank_failed:
            row.end_reason = EndReason::rank_failed;
            blame(*this, ended.first_failure.value_or(RankExit{}).rank, cluster, job);
            break;
        case StopCause::timed_out:
            row.exit_code = exit_timed_out;
            end(EndReason::timed_out, fmt::format("it ran past its timeout of {} s",
                                                  job.job_template->needs.request.timeout));
            break;
        case StopCause::stalled:
            row.exit_code = exit_timed_out;
            end(EndReason::stalled, "it hung, with no output and no report for its stall_timeout");
            break;
        case StopCause::out_of_time: end(EndReason::out_of_time, "out of time"); break;
        case StopCause::lost: end(EndReason::lost, "lost: " + loss); break;
        case StopCause::preempted: end(EndReason::preempted, "preempted"); break;
        case StopCause::moved: end(EndReason::moved, "moved"); break;
        case StopCause::parted:
            end(EndReason::parted, "it and its neighbours were no faster together than in turn");
            break;
        case StopCause::crowded_out:
            blame(*this, ended.first_failure.value_or(RankExit{}).rank, cluster, job);
            end(EndReason::crowded_out, "it ran out of memory beside another job");
            break;
        case StopCause::given_up: end(EndReason::given_up, "it ended by itself"); break;
        case StopCause::interrupted: end(EndReason::interrupted, ""); break;
        case StopCause::cancelled: end(EndReason::cancelled, ""); break;
    }
}

bool Attempt::has_stalled(Time now) const {
    return now >= last_exit + stall_timeout && std::ranges::any_of(ranks, &Rank::is_silent) &&
           std::ranges::all_of(ranks,
                               [](const Rank& rank) { return rank.is_silent || !rank.task; });
}

std::optional<std::int32_t> Attempt::rank_that_may_not_have_saved() const {
    for (const auto& [rank, exit] : failed_exits) {
        if (!is_a_clean_stop(exit.code)) return rank;
    }
    return std::nullopt;
}

}  // namespace berth::runtime
