#include "analysis/costs/run_pricing.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include <fmt/format.h>

#include "analysis/pricing/leg_site.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// The figure that all parts agree on, or else its mean. A part with no weight has no say.
double mean_over(const std::vector<PricedLegs>& parts, const auto& figure_of,
                 const auto& weight_of) {
    const double last = figure_of(parts.back());
    double sum = 0;
    double weights = 0;
    bool all_agree = true;
    for (const PricedLegs& part : parts) {
        all_agree &= figure_of(part) == last;
        if (weight_of(part) <= 0) continue;
        sum += figure_of(part) * weight_of(part);
        weights += weight_of(part);
    }
    return all_agree || parts.size() == 1 || weights == 0 ? last : sum / weights;
}

double kwh_of(const PricedLegs& part) {
    return part.footprint.energy_kwh;
}

struct ScopedAssumption {
    Assumption assumption;
    std::vector<int> legs;  ///< Numbered from 1, as people are shown them.
};

/// A new assumption goes after the others on its subject.
ScopedAssumption& entry_for(const Assumption& note, std::vector<ScopedAssumption>& entries) {
    auto place = entries.end();
    for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
        if (entry->assumption.subject != note.subject) continue;
        if (entry->assumption.text == note.text) return *entry;
        place = std::next(entry);
    }
    return *entries.insert(place, {note, {}});
}

}  // namespace

RunPricing::RunPricing(const record::RecordReader& record, const RunSummary& run,
                       const Site& overrides) {
    for (const auto& [legs, site] : recorded_sites(record, run.legs, run.site)) {
        const Interval span{run.legs[*legs.begin()].start,
                            run.legs[id_at<LegId>(legs.last - 1)].end};
        parts_.push_back({legs, span.start, Pricing(site.under(overrides), span), {}});
    }
}

std::size_t RunPricing::part_of(LegId leg) const {
    const auto part = std::partition_point(
        parts_.begin(), parts_.end() - 1,
        [&](const PricedLegs& earlier) { return earlier.legs.last <= index_of(leg); });
    return static_cast<std::size_t>(part - parts_.begin());
}

const Pricing& RunPricing::at(Time time) const {
    const auto later = std::find_if(parts_.begin() + 1, parts_.end(),
                                    [&](const PricedLegs& part) { return part.start > time; });
    return std::prev(later)->pricing;
}

bool RunPricing::counts_purchases() const {
    return std::ranges::any_of(
        parts_, [](const PricedLegs& part) { return part.pricing.counts_purchases; });
}

bool RunPricing::has_embodied() const {
    return std::ranges::any_of(
        parts_, [](const PricedLegs& part) { return part.pricing.embodied.has_value(); });
}

void RunPricing::weigh(const IdVector<LegId, Footprint>& footprints, const Footprint& total) {
    if (parts_.size() == 1) {
        parts_.front().footprint = total;  // the same sum, but rounded as the run's figures are
        return;
    }
    for (PricedLegs& part : parts_) {
        part.footprint = {};
        for (const LegId leg : part.legs) part.footprint += footprints[leg];
    }
}

double RunPricing::effective_pue() const {
    return mean_over(
        parts_, [](const PricedLegs& part) { return part.pricing.tariff.pue; },
        [](const PricedLegs& part) { return kwh_of(part) / part.pricing.tariff.pue; });
}

double RunPricing::effective_intensity() const {
    return mean_over(
        parts_,
        [](const PricedLegs& part) { return part.pricing.effective_intensity(part.footprint); },
        kwh_of);
}

double RunPricing::effective_price() const {
    return mean_over(
        parts_, [](const PricedLegs& part) { return part.pricing.effective_price(part.footprint); },
        kwh_of);
}

std::vector<Assumption> RunPricing::merge(
    const std::vector<std::vector<Assumption>>& of_parts) const {
    if (of_parts.size() == 1) return of_parts.front();
    std::vector<ScopedAssumption> entries;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
        for (const Assumption& note : of_parts[i]) {
            std::vector<int>& legs = entry_for(note, entries).legs;
            for (const LegId leg : parts_[i].legs) {
                const int number = static_cast<int>(leg) + 1;
                if (legs.empty() || legs.back() < number) legs.push_back(number);
            }
        }
    }
    std::vector<Assumption> notes;
    for (auto& [note, legs] : entries) {
        if (legs.size() < parts_.back().legs.last) {
            note.text = fmt::format("in {} {}, {}", legs.size() == 1 ? "leg" : "legs",
                                    number_ranges(legs), note.text);
        }
        notes.push_back(std::move(note));
    }
    return notes;
}

}  // namespace berth::analysis
