#include "analysis/replay/other_hardware.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "policies/core/statistics.hpp"

namespace berth::analysis {
namespace {

const ClassScores& class_or_mixed(const Scores& scores, std::string_view name) {
    const ClassId mixed = find_class(scores, mixed_class).value_or(ClassId{});
    return scores[find_class(scores, name).value_or(mixed)];
}

std::map<std::string_view, std::vector<double>> scores_by_model(const SimulatedHardware& hardware,
                                                                std::string_view job_class) {
    const ClassScores& scores = class_or_mixed(hardware.scores, job_class);
    std::map<std::string_view, std::vector<double>> models;
    for (const SlotId id : hardware.cluster.slots.ids()) {
        const auto& gpu = hardware.cluster.slots[id].gpu;
        if (gpu && !gpu->name.empty()) models[gpu->name].push_back(scores.of[id]);
    }
    return models;
}

}  // namespace

Pool pool_on(const Cluster& other, const RunSummary& run, PoolId recorded, Bytes least_gpu_bytes) {
    std::set<std::string_view> names;
    std::set<bool> kinds;
    std::set<LegId> legs;
    for (const record::PoolRow& row : run.pools) {
        if (row.pool != recorded) continue;
        names.insert(run.slots[row.slot].device);
        kinds.insert(run.slots[row.slot].is_gpu());
        legs.insert(run.slots[row.slot].leg);
    }
    const bool is_choosy = std::ranges::any_of(run.slots, [&](const record::SlotRow& slot) {
        return legs.contains(slot.leg) && kinds.contains(slot.is_gpu()) &&
               !names.contains(slot.device);
    });

    IdVector<SlotId, int> likeness;
    int best = 0;
    for (const Slot& slot : other.slots) {
        const bool is_named = is_choosy && slot.gpu && names.contains(slot.gpu->name);
        const int of_slot = (is_named ? 1 : 0) + (kinds.contains(slot.gpu.has_value()) ? 1 : 0);
        likeness.add(of_slot);
        best = std::max(best, of_slot);
    }
    Pool pool;
    for (const SlotId id : other.slots.ids()) {
        const auto& gpu = other.slots[id].gpu;
        const bool is_too_small =
            gpu && gpu->memory_bytes > 0 && static_cast<Bytes>(gpu->memory_bytes) < least_gpu_bytes;
        pool.add(likeness[id] == best && !is_too_small);
    }
    return pool;
}

std::optional<double> score_scale(const SimulatedHardware& own, const SimulatedHardware& other,
                                  std::string_view job_class) {
    const auto there = scores_by_model(other, job_class);
    std::vector<double> logarithms;
    for (const auto& [name, scores] : scores_by_model(own, job_class)) {
        if (const auto same = there.find(name); same != there.end()) {
            logarithms.push_back(std::log(median(scores) / median(same->second)));
        }
    }
    if (logarithms.empty()) return std::nullopt;
    return std::exp(mean(logarithms));
}

Scores comparable_scores(const SimulatedHardware& own, const SimulatedHardware& other) {
    Scores scores = other.scores;
    for (const ClassScores& of_run : own.scores) {
        if (find_class(scores, of_run.name)) continue;
        scores.add({of_run.name, class_or_mixed(other.scores, mixed_class).of});
    }
    for (ClassScores& of_class : scores) {
        const double scale = score_scale(own, other, of_class.name).value_or(1);
        for (double& score : of_class.of) score *= scale;
        for (double& bin : of_class.bins) bin *= scale;
    }
    return scores;
}

}  // namespace berth::analysis
