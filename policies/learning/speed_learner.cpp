#include "policies/learning/speed_learner.hpp"

#include <algorithm>
#include <cmath>

namespace berth {
namespace {

// All are deviations of logarithms. A score is the more in doubt the further it is from 1: on
// Gavel's table, a K80 is 0.66 to 11.6 times as slow as a V100.
constexpr double doubt_of_a_score = 0.35;
constexpr double doubt_per_log_score = 0.5;
constexpr double least_doubt = 0.05;
constexpr double doubt_of_estimates = 0.4;

// The scatter among members on one device, until they show their own.
constexpr double scatter_of_steps = 0.05;
constexpr double scatter_of_past = 0.1;
constexpr double scatter_over_estimates = 0.1;
constexpr double scatter_of_times = 0.25;

constexpr double speed_worth_publishing = 0.05;
constexpr std::size_t most_members_kept = 12;
constexpr std::size_t most_phases = 8;
constexpr double most_windows_averaged = 20;

double squared(double value) {
    return value * value;
}

}  // namespace

/// Takes in one kind of evidence after another, each with a baseline of its own.
class SpeedLearner::Fit {
public:
    Fit(const DeviceKinds& devices, DeviceId reference, ClassId job_class) {
        for (const DeviceId id : devices.ids()) {
            const double prior = std::log(devices[id].scores[job_class]);
            const double doubt = doubt_of_a_score + doubt_per_log_score * std::abs(prior);
            devices_.push_back({prior, prior, squared(id == reference ? least_doubt : doubt)});
        }
        devices_.push_back({0, 0, squared(least_doubt)});
    }

    /// Returns the baseline. If it is known to be near 0, one device's samples are evidence enough.
    std::optional<double> take_in(const Samples& samples, double usual_scatter,
                                  double doubt_of_baseline = never) {
        if (samples.empty()) return std::nullopt;
        std::map<std::size_t, double> means;
        double scatter = squared(usual_scatter);
        double freedom = 1;
        for (const auto& [device, members] : samples) {
            double& mean = means[device];
            for (const Sample& one : members) {
                mean += one.log_time / static_cast<double>(members.size());
            }
            for (const Sample& one : members) scatter += squared(one.log_time - mean);
            freedom += static_cast<double>(members.size() - 1);
        }
        const auto noise_of = [&](std::size_t device) {
            return scatter / freedom / static_cast<double>(samples.at(device).size());
        };
        double weights = 1 / squared(doubt_of_baseline);
        double baseline = 0;
        for (const auto& [device, mean] : means) {
            const double weight = 1 / (devices_[device].variance + noise_of(device));
            baseline += weight * (mean - devices_[device].level);
            weights += weight;
        }
        baseline /= weights;
        if (samples.size() == 1 && doubt_of_baseline == never) return baseline;
        for (const auto& [device, mean] : means) {
            auto& [prior, level, variance] = devices_[device];
            const double gain = variance / (variance + noise_of(device));
            level += gain * (mean - baseline - level);
            variance = std::max(squared(least_doubt), (1 - gain) * variance);
        }
        return baseline;
    }

    [[nodiscard]] std::vector<double> log_factors() const {
        std::vector<double> factors;
        factors.reserve(devices_.size());
        for (const Device& device : devices_) factors.push_back(device.level - device.prior);
        return factors;
    }

private:
    struct Device {
        double prior = 0;
        double level = 0;
        double variance = 0;
    };
    std::vector<Device> devices_;
};

SpeedLearner::SpeedLearner(const DeviceKinds& devices, const std::vector<PastSpeed>& past)
    : devices_(&devices) {
    const auto distance = [&](DeviceId id) { return std::abs(std::log(devices[id].score)); };
    for (const DeviceId id : devices.ids()) {
        if (distance(id) < distance(reference_)) reference_ = id;
    }
    for (const PastSpeed& speed : past) {
        const std::optional<DeviceId> device = devices.find(speed.device, speed.score);
        if (!device || !std::isnormal(speed.slowdown) || speed.slowdown < 0) continue;
        past_[speed.kind][index_of(*device)] = {{.log_time = std::log(speed.slowdown)}};
    }
}

std::vector<SpeedLearnt> SpeedLearner::observe_step(const Member& member, DeviceId device,
                                                    std::uint32_t phase, Seconds step) {
    Group& group = groups_[member.group];
    if (group.steps.size() == most_phases && !group.steps.contains(phase)) {
        const auto rarest =
            std::ranges::min_element(group.windows, {}, [](const auto& one) { return one.second; });
        group.steps.erase(rarest->first);
        group.windows.erase(rarest);
    }
    ++group.windows[phase];
    std::deque<Sample>& members = group.steps[phase][index_of(device)];
    if (const auto own = std::ranges::find(members, member.job, &Sample::job);
        own != members.end()) {
        own->windows = std::min(own->windows + 1, most_windows_averaged);
        own->log_time = std::lerp(own->log_time, std::log(step), 1 / own->windows);
    } else {
        members.push_back({member.job, std::log(step)});
        if (members.size() > most_members_kept) members.pop_front();
    }
    return publish(member);
}

std::vector<SpeedLearnt> SpeedLearner::observe_end(const Member& member,
                                                   std::optional<DeviceId> device, Seconds time,
                                                   std::optional<Seconds> estimate) {
    const double ratio = time / estimate.value_or(1);
    if (!std::isnormal(ratio)) return {};
    Group& group = groups_[member.group];
    std::deque<Sample>& members =
        (estimate ? group.times_over_estimates
                  : group.times)[device ? index_of(*device) : devices_->size()];
    // A member's time replaces what was expected of it while it ran.
    std::erase_if(members, [&](const Sample& sample) { return sample.job == member.job; });
    members.push_back({member.job, std::log(ratio)});
    if (members.size() > most_members_kept) members.pop_front();
    return publish(member);
}

std::vector<SpeedLearnt> SpeedLearner::publish(const Member& member) {
    Group& group = groups_[member.group];
    group.belief.reset();
    const Belief& belief = belief_of(group, member.group.kind, member.job_class);
    group.published.resize(devices_->size(), never);
    const bool has_news =
        std::ranges::any_of(belief.log_factors, [](double log_factor) { return log_factor != 0; });
    std::vector<SpeedLearnt> news;
    for (const DeviceId device : devices_->ids()) {
        const double factor = std::exp(belief.log_factors[index_of(device)]);
        const double slowdown = factor * (*devices_)[device].scores[member.job_class];
        double& published = group.published[index_of(device)];
        if (has_news && has_seen(member.group, device) &&
            std::abs(std::log(slowdown) - published) >= speed_worth_publishing) {
            published = std::log(slowdown);
            news.push_back({member.group.kind, device, slowdown, factor});
        }
    }
    return news;
}

const SpeedLearner::Group* SpeedLearner::find(const SizeGroup& group) const {
    if (const auto known = groups_.find(group); known != groups_.end()) return &known->second;
    return past_.contains(group.kind) ? &unseen_groups_[group.kind] : nullptr;
}

const SpeedLearner::Belief& SpeedLearner::belief_of(const Group& group, KindId kind,
                                                    ClassId job_class) const {
    if (group.belief && group.belief->job_class == job_class) return *group.belief;
    Fit fit(*devices_, reference_, job_class);
    if (const auto past = past_.find(kind); past != past_.end()) {
        fit.take_in(past->second, scatter_of_past);
    }
    if (!group.windows.empty()) {
        const auto commonest =
            std::ranges::max_element(group.windows, {}, [](const auto& one) { return one.second; });
        fit.take_in(group.steps.at(commonest->first), scatter_of_steps);
    }
    const auto over_estimate =
        fit.take_in(group.times_over_estimates, scatter_over_estimates, doubt_of_estimates);
    const auto length = fit.take_in(group.times, scatter_of_times);
    return group.belief.emplace(Belief{job_class, fit.log_factors(), length, over_estimate});
}

double SpeedLearner::factor(const SizeGroup& group, ClassId job_class, DeviceId device) const {
    const Group* known = find(group);
    if (known == nullptr) return 1;
    return std::exp(belief_of(*known, group.kind, job_class).log_factors[index_of(device)]);
}

bool SpeedLearner::has_seen(const SizeGroup& group, DeviceId device) const {
    const auto has_it = [&](const Samples& samples) { return samples.contains(index_of(device)); };
    if (const auto past = past_.find(group.kind); past != past_.end() && has_it(past->second)) {
        return true;
    }
    const Group* known = find(group);
    return known != nullptr && (has_it(known->times) || has_it(known->times_over_estimates) ||
                                std::ranges::any_of(known->steps, [&](const auto& phase) {
                                    return has_it(phase.second);
                                }));
}

std::optional<Seconds> SpeedLearner::length(const SizeGroup& group, ClassId job_class,
                                            std::optional<Seconds> estimate) const {
    const Group* known = find(group);
    if (known == nullptr) return estimate;
    const Belief& belief = belief_of(*known, group.kind, job_class);
    if (estimate) return *estimate * std::exp(belief.log_over_estimate.value_or(0));
    return belief.log_length ? std::optional(std::exp(*belief.log_length)) : std::nullopt;
}

}  // namespace berth
