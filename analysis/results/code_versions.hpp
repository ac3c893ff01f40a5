// Which code jobs ran. A script that is edited while a sweep is queued changes its later members.
#pragma once

#include <string>
#include <vector>

#include "analysis/costs/run_summary.hpp"

namespace berth::analysis {

/// The versions behind a job's result: its last attempt's, and those whose checkpoints it took up.
/// Each is short, as in "3e128e5f" for a commit and "3e128e5f+9c41d0a7" for one with changes. An
/// attempt whose code is not known gives none.
[[nodiscard]] std::vector<std::string> code_versions_of(const JobSummary& job);

/// Counts the jobs that ran each version.
class CodeVersions {
public:
    struct Version {
        std::string name;
        std::string first_job;
        std::size_t jobs = 0;
    };

    void add(const JobSummary& job);

    [[nodiscard]] bool are_mixed() const { return versions_.size() > 1; }

    /// In the order in which they were met.
    [[nodiscard]] const std::vector<Version>& all() const { return versions_; }

    /// As in "3e128e5f (a-i=1 and 2 more), 3e128e5f+9c41d0a7 (a-i=4)".
    [[nodiscard]] std::string describe() const;

private:
    std::vector<Version> versions_;
    std::map<std::string, std::size_t> places_;
};

struct MixedCode {
    std::string sweep;  ///< Or the name of a job that is in none.
    CodeVersions versions;
    std::string text;  ///< A sentence that says so.
};

/// The sweeps and studies whose members did not all run the same code.
[[nodiscard]] std::vector<MixedCode> mixed_code_in(const RunSummary& run);

}  // namespace berth::analysis
