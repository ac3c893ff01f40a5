#include "runtime/jobs/history.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/replay/recorded_speeds.hpp"
#include "policies/core/statistics.hpp"

namespace berth::runtime {
namespace {

bool is_same_device(const PastSpeed& first, const PastSpeed& second) {
    constexpr double probe_scatter = 1.2;
    const auto [low, high] = std::minmax(first.score, second.score);
    return first.device == second.device && high <= probe_scatter * low;
}

/// Each run's slowdowns are over its own measure of the sweep's work. So what only the older knows
/// is put on the newer's scale, by the devices that both have seen.
void update(std::vector<PastSpeed>& known, std::vector<PastSpeed> newer) {
    std::vector<double> logarithms;
    std::vector<PastSpeed> kept;
    for (PastSpeed& old : known) {
        const auto same = std::ranges::find_if(
            newer, [&](const PastSpeed& speed) { return is_same_device(speed, old); });
        if (same == newer.end()) {
            kept.push_back(std::move(old));
        } else {
            logarithms.push_back(std::log(same->slowdown / old.slowdown));
        }
    }
    const double scale = logarithms.empty() ? 1 : std::exp(mean(logarithms));
    for (PastSpeed& old : kept) newer.emplace_back(std::move(old)).slowdown *= scale;
    known = std::move(newer);
}

}  // namespace

History::History(const std::vector<std::string>& runs) {
    std::map<Key, std::vector<Seconds>> of_kind;
    for (const std::string& path : runs) {
        const analysis::RunSummary run = analysis::summarise(record::RecordReader(path));
        const analysis::RecordedSpeeds speeds(run);
        add_speeds(run.speeds, run.slots);
        for (const analysis::JobSummary& past : run.jobs) {
            const Seconds work = speeds.work_of(past);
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

void History::add_speeds(const std::vector<record::SpeedRow>& rows,
                         const IdVector<SlotId, record::SlotRow>& slots) {
    std::map<std::pair<LegId, std::string>, std::vector<PastSpeed>> by_leg;
    for (const record::SpeedRow& row : rows) {
        if (!slots.has(row.slot)) continue;
        by_leg[{slots[row.slot].leg, row.sweep}].push_back({KindId{}, slots[row.slot].device,
                                                            analysis::ratio_or_one(row.score),
                                                            analysis::ratio_or_one(row.slowdown)});
    }
    for (auto& [key, speeds] : by_leg) update(speeds_[key.second], std::move(speeds));
}

void History::add_speeds_of(const record::RunState& earlier_legs) {
    std::vector<record::SpeedRow> rows;
    rows.reserve(earlier_legs.speeds.size());
    for (const auto& [key, row] : earlier_legs.speeds) rows.push_back(row);
    add_speeds(rows, earlier_legs.slots);
}

std::vector<PastSpeed> History::speeds_for(const std::vector<std::string>& kind_names) const {
    std::vector<PastSpeed> speeds;
    for (std::size_t i = 0; i < kind_names.size(); ++i) {
        const auto known = speeds_.find(kind_names[i]);
        if (known == speeds_.end()) continue;
        for (const PastSpeed& speed : known->second) {
            speeds.emplace_back(speed).kind = id_at<KindId>(i);
        }
    }
    return speeds;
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
