#include "analysis/advice/saving.hpp"

#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/text/words.hpp"

namespace berth::analysis {
namespace {

constexpr double least_share_saved = 0.1;
constexpr double most_share_added = 0.05;
constexpr double least_share_mentioned = 0.01;

}  // namespace

Saving whole_of(const RunCosts& costs) {
    const RunSummary& run = costs.summary;
    const Footprint footprint = costs.total.footprint();
    Saving whole{footprint.energy_kwh, footprint.co2_kg, run.seconds()};
    for (const record::SlotRow& slot : run.slots) {
        whole.slot_seconds += run.legs[slot.leg].end - run.legs[slot.leg].start;
    }
    return whole;
}

double share_saved(const Saving& saving, const Saving& whole) {
    const double share = saving.energy_kwh / whole.energy_kwh;
    return std::isnan(share) ? saving.slot_seconds / whole.slot_seconds : share;
}

bool is_much_longer(const Saving& saving, const Saving& whole) {
    return saving.seconds < -most_share_added * whole.seconds;
}

bool is_worthwhile(const Saving& saving, const Saving& whole) {
    const double share = share_saved(saving, whole);
    if (is_much_longer(saving, whole) || share < -most_share_added) return false;
    return share >= least_share_saved || saving.co2_kg / whole.co2_kg >= least_share_saved ||
           saving.seconds / whole.seconds >= least_share_saved;
}

std::string whole_percent(double share) {
    return fmt::format("{:.0f}%", 100 * share);
}

std::string describe(const Saving& saving, const Saving& whole) {
    std::vector<std::string> parts;
    const auto mention = [&](const std::string& amount, double share) {
        if (share < least_share_mentioned || std::isnan(share)) return;
        parts.push_back(fmt::format("{} ({})", amount, whole_percent(share)));
    };
    const double energy_share = saving.energy_kwh / whole.energy_kwh;
    mention(watt_hours(saving.energy_kwh), energy_share);
    mention(mass(saving.co2_kg) + " CO2e", saving.co2_kg / whole.co2_kg);
    if (std::isnan(energy_share)) {
        mention(duration(saving.slot_seconds) + " of slots' time",
                saving.slot_seconds / whole.slot_seconds);
    }
    mention(duration(saving.seconds), saving.seconds / whole.seconds);

    std::string list = parts.empty() ? "nothing" : parts.back();
    if (parts.size() > 1) {
        list = fmt::format("{} and {}", fmt::join(parts.begin(), parts.end() - 1, ", "), list);
    }
    const bool is_longer = saving.seconds < -least_share_mentioned * whole.seconds;
    return fmt::format("As simulated, that saves {}{}.", list,
                       is_longer ? ", and takes " + duration(-saving.seconds) + " longer" : "");
}

}  // namespace berth::analysis
