// Where a run stands at one moment, worked out from its RunState.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policies/batch/time_left.hpp"
#include "record/state/run_state.hpp"

namespace berth::analysis {

enum class Phase : std::uint8_t {
    starting,
    running,
    stopping,
    finished,
    interrupted,
    killed,
    failed
};
constexpr auto names_of(Phase /*tag*/) {
    return std::to_array<std::string_view>(
        {"starting", "running", "stopping", "finished", "interrupted", "killed", "failed"});
}

[[nodiscard]] Phase phase_of(const record::RunState& run, bool is_live);

struct Power {
    double watts = unknown;  ///< The power of what the run holds.
    double not_held_watts = unknown;
    bool is_estimated = false;  ///< Some part of the power is estimated.
    std::size_t silent_meters = 0;

    [[nodiscard]] std::string_view source() const;
};

/// Refers to the run's state, which must not change meanwhile. The state of a run that is not live
/// must have been closed, as RunWatch does.
class RunStatus {
public:
    RunStatus(const record::RunState& folded, bool is_live, Time time);

    [[nodiscard]] bool goes_on() const { return phase < Phase::finished; }
    [[nodiscard]] std::size_t count(JobState state) const {
        return counts_.at(static_cast<std::size_t>(state));
    }

    /// The jobs that one comes after, and that still hold it back.
    struct Awaited {
        JobId first{};
        std::size_t count = 0;
    };
    [[nodiscard]] Awaited awaited_by(const record::JobHistory& job) const;

    const record::RunState& run;
    Phase phase;
    record::RunRow leg;  ///< The last leg.
    Time now;            ///< The present, or when the run ended.
    Slots slots;         ///< The last leg's slots.
    IdVector<SlotId, std::vector<JobId>> tenants;
    Power power;
    TimeLeft work_left;

private:
    std::array<std::size_t, names_of(JobState{}).size()> counts_{};
    std::vector<std::size_t> unmet_before_;    ///< How many jobs before each id have not succeeded.
    std::vector<std::size_t> unended_before_;  ///< And how many have not ended.
};

[[nodiscard]] inline bool waits(const record::JobHistory& job) {
    return is_left_to_run(job.row.state);
}

/// A duration with no fractions to flicker.
[[nodiscard]] std::string whole_duration(Seconds seconds);

/// The job of that name, or the members of that sweep. Throws InputError if there are none.
[[nodiscard]] std::vector<JobId> jobs_named(const record::RunState& run, const std::string& name);

}  // namespace berth::analysis
