#include "policies/learning/classifier.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

/// Below this a GPU is waiting for its program to load.
constexpr double least_busy = 0.05;
constexpr double least_use_samples = 3;
constexpr double most_use_samples = 30;

constexpr std::size_t most_jobs_kept = 32;

/// A class must leave at most this share of the misfit, and explain a difference of a tenth or so.
constexpr double clearly_better = 0.4;
constexpr double least_explained = 0.005;

}  // namespace

std::string_view class_by_utilisation(const Utilisation& use, double collective_share) {
    if (collective_share >= 0.5 || use.busy < 0.5) return memory_class;
    if (!use.compute) return use.memory >= 0.6 ? memory_class : compute_class;
    if (use.memory >= 0.5 && use.memory > *use.compute) return memory_class;
    return *use.compute >= 0.4 ? compute_class : mixed_class;
}

std::optional<std::string_view> Classifier::observe(const Utilisation& use,
                                                    double collective_share) {
    if (is_settled_by_times_ || use.busy < least_busy) return std::nullopt;
    use_samples_ = std::min(use_samples_ + 1, most_use_samples);
    const auto blend = [&](double before, double now) {
        return std::lerp(before, now, 1 / use_samples_);
    };
    mean_use_.busy = blend(mean_use_.busy, use.busy);
    mean_use_.memory = blend(mean_use_.memory, use.memory);
    if (use.compute) {
        mean_use_.compute = blend(mean_use_.compute.value_or(*use.compute), *use.compute);
    }
    if (use_samples_ < least_use_samples) return std::nullopt;
    return class_by_utilisation(mean_use_, collective_share);
}

/// A gang's ranks are compared with each other, and lone ranks with their siblings.
double Classifier::misfit(const ClassScores& scores) const {
    double sum = 0;
    std::vector<double> lone;
    for (const auto& [job, times] : latest_) {
        std::vector<double> unexplained;
        for (const auto& [slot, time] : times) {
            unexplained.push_back(time - std::log(scores.of[slot]));
        }
        sum += scatter(unexplained);
        if (times.size() == 1) lone.push_back(unexplained.front());
    }
    return lone.empty() ? sum : sum + scatter(lone);
}

std::optional<ClassId> Classifier::observe(const StepSample& sample, const Scores& scores) {
    if (std::exchange(phase_, sample.phase) != sample.phase) latest_.clear();
    if (latest_.size() == most_jobs_kept && !latest_.contains(sample.job)) {
        latest_.erase(latest_.begin());
    }
    Times& times = latest_[sample.job] = {};
    for (std::size_t rank = 0; rank < sample.slots.size(); ++rank) {
        times.emplace_back(sample.slots[rank], std::log(sample.compute_seconds[rank]));
    }

    std::vector<double> misfits;
    for (const ClassScores& of_class : scores) misfits.push_back(misfit(of_class));
    const auto best = std::ranges::min_element(misfits);
    const double present = misfits[index_of(sample.job_class)];
    if (*best > clearly_better * present || present - *best < least_explained) return std::nullopt;
    is_settled_by_times_ = true;
    return id_at<ClassId>(static_cast<std::size_t>(best - misfits.begin()));
}

}  // namespace berth
