// Where a run stands at one moment, worked out from its digest.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "analysis/status/time_left.hpp"
#include "record/state/run_state.hpp"

namespace berth::analysis {

enum class Phase : std::uint8_t { starting, running, stopping, finished, interrupted, killed };
constexpr auto names_of(Phase /*tag*/) {
    return std::to_array<std::string_view>(
        {"starting", "running", "stopping", "finished", "interrupted", "killed"});
}

[[nodiscard]] Phase phase_of(const record::RunState& run, bool is_live);

struct Power {
    double watts = unknown;  ///< Of what the run holds.
    double not_held_watts = unknown;
    bool is_estimated = false;  ///< Any part of it.
    std::size_t silent_meters = 0;

    [[nodiscard]] std::string_view source() const;
};

/// It refers to the digest, which must not change while it lives.
class RunStatus {
public:
    RunStatus(const record::RunState& folded, bool is_live, Time time);

    [[nodiscard]] bool goes_on() const { return phase < Phase::finished; }
    [[nodiscard]] std::size_t count(JobState state) const {
        return counts_.at(static_cast<std::size_t>(state));
    }

    [[nodiscard]] bool waits(const record::JobHistory& job) const;
    [[nodiscard]] std::string why_it_waits(const record::JobHistory& job) const;

    const record::RunState& run;
    Phase phase;
    record::RunRow leg;  ///< The last.
    Time now;            ///< Or when the run ended.
    Slots slots;         ///< Of the last leg.
    IdVector<SlotId, std::optional<JobId>> tenants;
    Power power;
    TimeLeft work_left;

private:
    [[nodiscard]] std::string awaited_by(const record::JobHistory& job) const;

    std::array<std::size_t, names_of(JobState{}).size()> counts_{};
    std::vector<std::size_t> unmet_before_;  ///< At each job id: those that have not succeeded.
    std::map<PoolId, std::size_t> free_slots_;
};

/// The job of that name, or the members of that sweep. Throws InputError if there are none.
[[nodiscard]] std::vector<JobId> jobs_named(const record::RunState& run, const std::string& name);

}  // namespace berth::analysis
