// How long jobs took in earlier runs, and how fast each sweep was on each kind of device.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "policies/ordering/size_model.hpp"
#include "policies/scheduling/policy.hpp"
#include "record/state/run_state.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::runtime {

class History {
public:
    History() = default;

    /// Reads runs' folders or records. Throws InputError.
    explicit History(const std::vector<std::string>& runs);

    /// Takes in the speeds that the earlier legs of a run learnt, which win over those of other
    /// runs.
    void add_speeds_of(const record::RunState& earlier_legs);

    /// The latest that is known of each of those kinds on each kind of device.
    [[nodiscard]] std::vector<PastSpeed> speeds_for(
        const std::vector<std::string>& kind_names) const;

    /// A past job is of the kind whose name is its sweep's, or else its own. A job of no known kind
    /// is still a sample of jobs at large. A job that did not succeed is known only to take at
    /// least as long as it ran.
    [[nodiscard]] std::vector<SizeSample> samples_for(
        const std::vector<std::string>& kind_names) const;

    /// The work of the last job of that name and width to succeed, or else the median over its
    /// kind.
    [[nodiscard]] std::optional<Seconds> estimate_for(const JobSpec& job, std::size_t slots) const;

private:
    using Key = std::pair<std::string, std::size_t>;  ///< A name and a width.

    void add_speeds(const std::vector<record::SpeedRow>& rows,
                    const IdVector<SlotId, record::SlotRow>& slots);

    std::map<std::string, std::vector<PastSpeed>> speeds_;  ///< By sweep.
    std::vector<std::pair<std::string, SizeSample>> samples_;
    std::map<Key, Seconds> by_name_;
    std::map<Key, Seconds> by_kind_;
};

}  // namespace berth::runtime
