#include "policies/sharing/group_speeds.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

constexpr double least_gain_of_sharing = 0.05;
constexpr double least_gain_by_use = 0.25;

constexpr double most_samples_averaged = 20;
constexpr double least_appetite_samples = 2;

/// Members whose steps differ by more than this share are not of one size.
constexpr double alike_steps = 0.2;

/// A pair's gain before any is measured. A trial costs little, so the guess errs on the side of
/// hope, the more so for kinds that have been in few pairs.
constexpr double first_guess_of_gain = 1.3;
constexpr double hope_for_a_new_kind = 0.25;
constexpr double pairs_worth_the_first_guess = 3;
constexpr double pairs_worth_no_term = 1;
constexpr int fitting_passes = 6;

/// While a group's jobs keep this much of their speed, one more is guessed to add half of its own.
constexpr double hardly_slowed = 0.85;

}  // namespace

double GroupForecast::gain() const {
    return std::reduce(speeds.begin(), speeds.end());
}

/// A job that fills its slot still reads as a little idle, so a forecast by use must promise more.
bool GroupForecast::beats(double gain_before) const {
    return gain() - gain_before >=
           (basis == Basis::use ? least_gain_by_use : least_gain_of_sharing);
}

void GroupSpeeds::Mean::add(double sample) {
    count = std::min(count + 1, most_samples_averaged);
    value = std::lerp(value, sample, 1 / count);
}

void GroupSpeeds::observe_alone(DeviceId device, KindId kind, JobId job, PhaseStep step) {
    const auto [entry, is_new] = steps_alone_.try_emplace({device, kind, step.phase});
    StepAlone& alone = entry->second;
    const double log_step = std::log(step.seconds);
    alone.varies |=
        !is_new && alone.job != job && std::abs(log_step - alone.log_seconds.value) > alike_steps;
    alone.job = job;
    alone.log_seconds.add(log_step);
    if (is_new) pair_models_.erase(device);
}

void GroupSpeeds::observe_alone(KindId kind, const Utilisation& use, Bytes ram_bytes) {
    Appetite& appetite = appetites_[kind];
    appetite.samples = std::min(appetite.samples + 1, most_samples_averaged);
    appetite.busy = std::lerp(appetite.busy, std::min(use.busy, 1.0), 1 / appetite.samples);
    appetite.gpu_bytes = std::max(appetite.gpu_bytes, use.memory_bytes);
    appetite.ram_bytes = std::max(appetite.ram_bytes, ram_bytes);
}

void GroupSpeeds::observe_together(DeviceId device, std::vector<SharedStep> steps) {
    std::ranges::sort(steps, {}, &SharedStep::kind);
    GroupKey key{device, {}};
    for (const SharedStep& one : steps) key.second.push_back(one.kind);
    const auto [entry, is_new] = measured_.try_emplace(std::move(key));
    for (const auto& [kind, step, alone] : steps) {
        Part& part = entry->second.parts[kind];
        if (alone) part.log_speed.add(std::log(*alone / step.seconds));
        if (std::exchange(part.phase, step.phase) != step.phase) part.log_step = {};
        part.log_step.add(std::log(step.seconds));
    }
    if (is_new) pair_models_.erase(device);
}

void GroupSpeeds::note_first_steps(KindId kind, double busy_since) {
    if (const auto known = appetites_.find(kind); known != appetites_.end()) {
        known->second.busy = std::min(busy_since, 1.0);
    }
}

void GroupSpeeds::note_loss(std::span<const Sharer> group) {
    for (const Sharer& sharer : group) hinderers_.insert(sharer.kind);
}

void GroupSpeeds::note_misfit(DeviceId device, std::span<const Sharer> group) {
    measured_[key_of(device, group)].cannot_run = true;
    pair_models_.erase(device);
}

GroupSpeeds::GroupKey GroupSpeeds::key_of(DeviceId device, std::span<const Sharer> group) {
    GroupKey key{device, {}};
    for (const Sharer& sharer : group) key.second.push_back(sharer.kind);
    std::ranges::sort(key.second);
    return key;
}

const GroupSpeeds::Appetite* GroupSpeeds::appetite_of(KindId kind) const {
    const auto known = appetites_.find(kind);
    return known != appetites_.end() && known->second.samples >= least_appetite_samples
               ? &known->second
               : nullptr;
}

bool GroupSpeeds::knows_step_alone(DeviceId device, KindId kind) const {
    const auto next = steps_alone_.lower_bound({device, kind, 0});
    return next != steps_alone_.end() && std::get<0>(next->first) == device &&
           std::get<1>(next->first) == kind;
}

std::optional<double> GroupSpeeds::speed_of(DeviceId device, KindId kind, const Part& part) const {
    if (part.log_speed.count > 0) return std::exp(std::min(0.0, part.log_speed.value));
    const auto alone = steps_alone_.find({device, kind, part.phase});
    if (alone == steps_alone_.end() || alone->second.varies) return std::nullopt;
    return std::exp(std::min(0.0, alone->second.log_seconds.value - part.log_step.value));
}

/// A job whose speed is unknown is taken to be slowed as much as the others are.
std::optional<std::vector<double>> GroupSpeeds::measured_speeds(
    DeviceId device, const Measured& measured, std::span<const KindId> kinds) const {
    if (measured.cannot_run) return std::vector<double>(kinds.size());
    std::map<KindId, double> of_kind;
    std::vector<double> known;
    for (const auto& [kind, part] : measured.parts) {
        if (const auto speed = speed_of(device, kind, part)) {
            known.push_back(of_kind[kind] = *speed);
        }
    }
    if (known.empty()) return std::nullopt;
    std::vector<double> speeds;
    for (const KindId kind : kinds) {
        speeds.push_back(of_kind.try_emplace(kind, mean(known)).first->second);
    }
    return speeds;
}

/// Neighbours take turns, so they slow down once their uses add up to more than the slot. Only the
/// first job's use must be known, and those that are not count as the mean of those that are.
std::optional<double> GroupSpeeds::speed_by_use(std::span<const Sharer> group) const {
    std::vector<double> uses;
    for (const Sharer& sharer : group) {
        if (const Appetite* appetite = appetite_of(sharer.kind)) uses.push_back(appetite->busy);
    }
    const auto hinders = [&](const Sharer& sharer) { return hinderers_.contains(sharer.kind); };
    if (uses.empty() || std::ranges::any_of(group, hinders)) return std::nullopt;
    return 1 / std::max(1.0, mean(uses) * static_cast<double>(group.size()));
}

GroupSpeeds::PairModel GroupSpeeds::fit_pairs(DeviceId device) const {
    std::vector<std::tuple<KindId, KindId, double>> pairs;
    for (auto entry = measured_.lower_bound({device, {}});
         entry != measured_.end() && entry->first.first == device; ++entry) {
        const std::vector<KindId>& kinds = entry->first.second;
        const auto speeds =
            kinds.size() == 2 ? measured_speeds(device, entry->second, kinds) : std::nullopt;
        // A misfit says that memory is short, and little of speed.
        if (speeds) {
            pairs.emplace_back(kinds[0], kinds[1], std::max(0.5, (*speeds)[0] + (*speeds)[1]));
        }
    }
    PairModel model{first_guess_of_gain};
    for (const auto& [first, second, gain] : pairs) {
        ++model.terms[first].second;
        ++model.terms[second].second;
    }
    for (int pass = 0; pass < fitting_passes; ++pass) {
        double shift = pairs_worth_the_first_guess * (first_guess_of_gain - model.mean);
        std::map<KindId, double> shifts;
        for (const auto& [first, second, gain] : pairs) {
            const double error =
                gain - model.mean - model.terms[first].first - model.terms[second].first;
            shift += error;
            shifts[first] += error;
            shifts[second] += error;
        }
        // All move at once, so each takes only a part of its step.
        constexpr double damping = 0.4;
        model.mean +=
            damping * shift / (static_cast<double>(pairs.size()) + pairs_worth_the_first_guess);
        for (auto& [kind, term] : model.terms) {
            term.first += damping * (shifts[kind] - pairs_worth_no_term * term.first) /
                          (term.second + pairs_worth_no_term);
        }
    }
    return model;
}

double GroupSpeeds::guessed_gain(DeviceId device, KindId first, KindId second) const {
    auto model = pair_models_.find(device);
    if (model == pair_models_.end()) model = pair_models_.emplace(device, fit_pairs(device)).first;
    double gain = model->second.mean;
    for (const KindId kind : {first, second}) {
        const auto known = model->second.terms.find(kind);
        const auto [term, pairs] =
            known != model->second.terms.end() ? known->second : std::pair(0.0, 0.0);
        gain += term + hope_for_a_new_kind / std::sqrt(1 + pairs);
    }
    return std::clamp(gain, 0.5, 2.0);
}

std::optional<GroupForecast> GroupSpeeds::without_guessing(DeviceId device,
                                                           std::span<const Sharer> group) const {
    using Basis = GroupForecast::Basis;
    if (group.size() == 1) return GroupForecast{{1}, Basis::measurement};
    if (known_pairs_ != nullptr) {
        if (group.size() > 2) {
            return GroupForecast{std::vector<double>(group.size()), Basis::measurement};
        }
        return GroupForecast{{known_pairs_->speed(device, group[0].job_class, group[1].job_class),
                              known_pairs_->speed(device, group[1].job_class, group[0].job_class)},
                             Basis::measurement};
    }
    if (const auto known = measured_.find(key_of(device, group)); known != measured_.end()) {
        std::vector<KindId> kinds;
        for (const Sharer& sharer : group) kinds.push_back(sharer.kind);
        if (auto speeds = measured_speeds(device, known->second, kinds)) {
            return GroupForecast{std::move(*speeds), Basis::measurement};
        }
    }
    const std::optional<double> speed = speed_by_use(group);
    if (!speed) return std::nullopt;
    return GroupForecast{std::vector(group.size(), *speed), Basis::use};
}

GroupForecast GroupSpeeds::forecast(DeviceId device, std::span<const Sharer> group) const {
    if (auto known = without_guessing(device, group)) return std::move(*known);
    const auto count = static_cast<double>(group.size());
    double gain = 1;
    if (group.size() == 2) {
        gain = guessed_gain(device, group[0].kind, group[1].kind);
    } else if (const auto before = without_guessing(device, group.first(group.size() - 1))) {
        gain = before->gain() + (before->gain() >= hardly_slowed * (count - 1) ? 0.5 : 0);
    }
    return {std::vector(group.size(), gain / count), GroupForecast::Basis::guess};
}

}  // namespace berth
