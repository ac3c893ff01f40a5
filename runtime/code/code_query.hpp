#pragma once

#include <compare>
#include <set>
#include <string>

#include "runtime/jobs/job_spec.hpp"

namespace berth::runtime {

/// What a job's text says of where its code is. A "*" stands for a sweep's value, so all the
/// members of a sweep have one query, as do most jobs that run the same program.
struct CodeQuery {
    std::string folder;             ///< Where its relative scripts are found.
    bool starts_elsewhere = false;  ///< In a job's folder, from where it is told of `folder`.
    std::string job_file;
    std::set<std::string> files;        ///< Scripts, programs and settings, as they are spelt.
    std::set<std::string> modules;      ///< Those that follow -m.
    std::set<std::string> entered;      ///< The folders that follow cd.
    std::set<std::string> python_path;  ///< The folders in its own PYTHONPATH.

    /// Touches no file.
    [[nodiscard]] static CodeQuery of(const JobTemplate& job);

    auto operator<=>(const CodeQuery&) const = default;
};

}  // namespace berth::runtime
