#include "runtime/jobs/history.hpp"

#include <cmath>

#include "analysis/costs/run_summary.hpp"
#include "policies/core/statistics.hpp"

namespace berth::runtime {

History::History(const std::vector<std::string>& runs) {
    std::map<Key, std::vector<Seconds>> of_kind;
    for (const std::string& path : runs) {
        const analysis::RunSummary run = analysis::summarise(record::RecordReader(path));
        for (const analysis::JobSummary& past : run.jobs) {
            const Seconds work = past.work(
                run.run.end, [](const record::AttemptRow& attempt) { return attempt.slowdown; });
            if (!std::isnormal(work)) continue;
            const auto ranks = static_cast<std::size_t>(past.job.slots);
            const bool finished = past.job.state == JobState::succeeded;
            samples_.emplace_back(past.kind(), SizeSample{{KindId{}, ranks}, work, finished});
            if (!finished) continue;
            by_name_[{past.job.name, ranks}] = work;
            of_kind[{past.kind(), ranks}].push_back(work);
        }
    }
    for (const auto& [key, works] : of_kind) by_kind_[key] = median(works);
}

std::vector<SizeSample> History::samples_for(const std::vector<std::string>& kind_names) const {
    std::map<std::string_view, KindId> kinds;
    for (std::size_t i = 0; i < kind_names.size(); ++i) kinds[kind_names[i]] = id_at<KindId>(i);
    std::vector<SizeSample> samples;
    for (const auto& [name, sample] : samples_) {
        samples.emplace_back(sample).group.kind =
            kinds.try_emplace(name, id_at<KindId>(kind_names.size() + kinds.size())).first->second;
    }
    return samples;
}

std::optional<Seconds> History::estimate_for(const JobSpec& job, std::size_t slots) const {
    if (by_kind_.empty()) return std::nullopt;
    if (const auto same = by_name_.find({job.name, slots}); same != by_name_.end()) {
        return same->second;
    }
    const auto alike = by_kind_.find({job.job_template->name, slots});
    return alike == by_kind_.end() ? std::nullopt : std::optional(alike->second);
}

}  // namespace berth::runtime
