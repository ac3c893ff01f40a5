#include "analysis/results/code_versions.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::analysis {

std::vector<std::string> code_versions_of(const JobSummary& job) {
    constexpr std::size_t digits = 8;
    std::vector<std::string> versions;
    for (const record::AttemptRow& attempt : job.attempts) {
        if (!job.is_part_of(attempt.attempt, job.attempts.back().attempt)) continue;
        std::string version = attempt.commit.substr(0, digits);
        if (!version.empty() && !attempt.code.empty()) version += '+';
        version.append(attempt.code, 0, digits);
        if (!version.empty() && std::ranges::count(versions, version) == 0) {
            versions.push_back(std::move(version));
        }
    }
    return versions;
}

void CodeVersions::add(const JobSummary& job) {
    for (const std::string& version : code_versions_of(job)) {
        const auto [place, is_new] = places_.try_emplace(version, versions_.size());
        if (is_new) versions_.push_back({version, job.job.name});
        ++versions_[place->second].jobs;
    }
}

std::string CodeVersions::describe() const {
    constexpr std::size_t most_versions_named = 4;
    std::string text;
    const std::size_t named = std::min(versions_.size(), most_versions_named);
    for (const auto& [name, first_job, jobs] : std::span(versions_).first(named)) {
        text += fmt::format("{}{} ({}{})", text.empty() ? "" : ", ", name, first_job,
                            jobs > 1 ? fmt::format(" and {} more", jobs - 1) : "");
    }
    if (named < versions_.size()) {
        text += " and " + counted(versions_.size() - named, "other version");
    }
    return on_one_line(text);
}

std::vector<MixedCode> mixed_code_in(const RunSummary& run) {
    std::map<std::string_view, CodeVersions> sweeps;
    for (const JobSummary& job : run.jobs) {
        // One attempt of a job by itself has nothing to differ from.
        if (!job.job.sweep.empty() || job.attempts.size() > 1) sweeps[job.kind()].add(job);
    }
    std::vector<MixedCode> mixed;
    for (auto& [sweep, versions] : sweeps) {
        if (!versions.are_mixed()) continue;
        const bool is_one_job = versions.all().front().first_job == sweep;
        std::string text =
            fmt::format("The {} of {} ran different code: {}.", is_one_job ? "attempts" : "members",
                        in_quotes(sweep), versions.describe());
        mixed.push_back({std::string(sweep), std::move(versions), std::move(text)});
    }
    return mixed;
}

}  // namespace berth::analysis
