// How long jobs took in earlier runs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "policies/ordering/size_model.hpp"
#include "policies/scheduling/policy.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::runtime {

class History {
public:
    History() = default;

    /// Reads runs' folders or records. Throws InputError.
    explicit History(const std::vector<std::string>& runs);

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

    std::vector<std::pair<std::string, SizeSample>> samples_;
    std::map<Key, Seconds> by_name_;
    std::map<Key, Seconds> by_kind_;
};

}  // namespace berth::runtime
