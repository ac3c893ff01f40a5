// How long jobs took in earlier runs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "launcher/config/job_file.hpp"
#include "policies/ordering/size_model.hpp"

namespace berth::launcher {

class History {
public:
    /// From runs' folders or records. Throws InputError.
    explicit History(const std::vector<std::string>& runs);

    /// A past job is of the kind whose name is its sweep's, or else its own. Any other still tells
    /// of jobs at large. One that did not succeed is known only to take at least as long as it ran.
    [[nodiscard]] std::vector<SizeSample> samples_for(
        const std::vector<std::string>& kind_names) const;

    /// A job with no estimate gets the work of the last one of its name to succeed, or else the
    /// median over its kind.
    void fill_estimate(const runtime::JobSpec& job, JobRequest& request) const;
    void fill_estimates(const JobFile& file, std::vector<JobRequest>& requests) const;

private:
    using Key = std::pair<std::string, std::size_t>;  ///< A name and a width.

    std::vector<std::pair<std::string, SizeSample>> samples_;
    std::map<Key, Seconds> by_name_;
    std::map<Key, Seconds> by_kind_;
};

}  // namespace berth::launcher
