#pragma once

#include <functional>
#include <optional>
#include <string>

#include "policies/tuning/searcher.hpp"
#include "policies/tuning/study.hpp"
#include "record/rows/rows.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::runtime {

struct StudySpec {
    SharedTemplate trial;  ///< The template's parameters are those of the space, in order.
    Space space;
    StudyRules rules;
    record::StudyRow row;
    std::optional<std::string> progress_key;
    std::optional<std::size_t> most_at_once;

    SearchMethod method{};
    std::uint64_t seed = 0;
    std::vector<Evidence> inherited;  ///< The evidence of earlier studies.
    bool retries_failed = false;

    /// The text of a job file that runs that trial again.
    std::function<std::string(const JobSpec& trial)> job_file_for;
};

}  // namespace berth::runtime
