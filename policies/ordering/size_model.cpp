#include "policies/ordering/size_model.hpp"

#include <algorithm>
#include <cmath>

#include "policies/ordering/gittins.hpp"

namespace berth {
namespace {

constexpr double bands_per_doubling = 2;
constexpr std::size_t band_count = 64;

/// The heavy tail: nearly half of the jobs end with each doubling of age.
constexpr double prior_hazard = 0.3;

/// How many jobs' evidence a broader group's hazard counts for.
constexpr double weight_of_broader_group = 2;

/// A completion says something about the neighbouring sizes too.
constexpr double weight_of_neighbour = 0.5;

/// Stands for every group that nothing has been seen of.
constexpr SizeGroup unseen{KindId{UINT32_MAX}, 0};

}  // namespace

double SizeModel::position_of(Seconds age) const {
    const double position =
        age <= quantum_ ? age / quantum_ : 1 + bands_per_doubling * std::log2(age / quantum_);
    return std::min(position, band_count - 1.0);
}

Seconds SizeModel::start_of(std::size_t band) const {
    return band == 0 ? 0 : quantum_ * std::exp2(static_cast<double>(band - 1) / bands_per_doubling);
}

void SizeModel::add(const SizeGroup& group, std::size_t band, Band amount) {
    for (Bands* bands : {&of_all_, &of_group_[{group.kind, 0}], &of_group_[group]}) {
        bands->resize(std::max(bands->size(), band + 1));
        (*bands)[band].completions += amount.completions;
        (*bands)[band].at_risk += amount.at_risk;
    }
}

void SizeModel::note_progress(const SizeGroup& group, Seconds from, Seconds to) {
    const double end = position_of(to);
    for (double at = position_of(from); at < end;) {
        const double next = std::min(end, std::floor(at) + 1);
        add(group, static_cast<std::size_t>(at), {.at_risk = next - at});
        at = next;
    }
}

void SizeModel::note_completion(const SizeGroup& group, Seconds work) {
    add(group, static_cast<std::size_t>(std::max(0.0, std::ceil(position_of(work)) - 1)),
        {.completions = 1});
    finished_work_ += work;
    ++finished_jobs_;
}

Seconds SizeModel::typical_size() const {
    return std::max(quantum_, finished_work_ / std::max(finished_jobs_, 1.0));
}

const SizeModel::Forecast& SizeModel::forecast_of(const SizeGroup& group) {
    if (const auto known = forecasts_.find(group); known != forecasts_.end()) return known->second;
    std::vector<const Bands*> evidence{&of_all_};
    SizeGroup key = unseen;
    for (const SizeGroup& narrower : {SizeGroup{group.kind, 0}, group}) {
        const auto seen = of_group_.find(narrower);
        if (seen == of_group_.end()) break;
        evidence.push_back(&seen->second);
        key = narrower;
    }
    const auto [entry, is_new] = forecasts_.try_emplace(key);
    Forecast& forecast = entry->second;
    if (!is_new) return forecast;
    forecast_order_.push_back(key);

    std::vector<GittinsRank::Atom> atoms;
    double surviving = 1;
    for (std::size_t band = 0; band < band_count; ++band) {
        double hazard = prior_hazard;
        for (const Bands* bands : evidence) {
            Band near{weight_of_broader_group * hazard, weight_of_broader_group};
            for (std::size_t other = std::max<std::size_t>(band, 1) - 1;
                 other < std::min(band + 2, bands->size()); ++other) {
                const double weight = other == band ? 1 : weight_of_neighbour;
                near.completions += weight * (*bands)[other].completions;
                near.at_risk += weight * (*bands)[other].at_risk;
            }
            hazard = near.completions / near.at_risk;
        }
        if (band <= of_all_.size()) {
            forecast.mean_size += surviving * (start_of(band + 1) - start_of(band));
        }
        // Capped, so that a job which outlives all its kind still has a rank that can be computed.
        const double ending = surviving * std::min(1 - std::exp(-hazard), 0.9);
        atoms.push_back({start_of(band + 1), ending});
        surviving -= ending;
    }
    atoms.back().weight += surviving;
    const GittinsRank ranks(atoms);
    for (std::size_t band = 0; band < band_count; ++band) {
        const Seconds rank = ranks.at(start_of(band));
        forecast.ranks.push_back(std::isnormal(rank) ? rank : start_of(band + 1));
    }
    return forecast;
}

void SizeModel::forget_forecasts_from(std::size_t count) {
    for (; forecast_order_.size() > count; forecast_order_.pop_back()) {
        forecasts_.erase(forecast_order_.back());
    }
}

Seconds SizeModel::rank(const SizeGroup& group, Seconds age) {
    return forecast_of(group).ranks[static_cast<std::size_t>(position_of(age))];
}

}  // namespace berth
