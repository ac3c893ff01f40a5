#include "analysis/report/estimate.hpp"

#include <fmt/format.h>

#include "analysis/pricing/devices.hpp"
#include "analysis/report/fields.hpp"
#include "analysis/report/text_parts.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/input/timestamps.hpp"
#include "policies/accounting/dram_power.hpp"

namespace berth::analysis {
namespace {

const CloudPrice* price_of(const Estimate& estimate) {
    return find_price(estimate.pricing.cloud_prices, estimate.run.device.value_or(""));
}

double memory_watts_of(const PlannedRun& run) {
    return dram_watts_per_gigabyte * run.memory_gigabytes;
}

double joules_of(const PlannedRun& run) {
    return (run.watts + memory_watts_of(run)) * run.seconds;
}

Time start_of(const Estimate& estimate) {
    return estimate.cleanest_start.value_or(estimate.run.start);
}

/// The joules stay out of its account, whose microjoules could not hold a large centre's year.
Charge charge_from(const Estimate& estimate, Time start) {
    const auto& [run, pricing, cleanest_start] = estimate;
    const Seconds device_seconds = run.count * run.seconds;
    const CloudPrice* price = price_of(estimate);
    return {.seconds = run.seconds,
            .energy = {.footprint = pricing.tariff.footprint_of(joules_of(run), run.from(start))},
            .cloud = price != nullptr ? price->of(device_seconds) : CloudCost{unknown, unknown},
            .embodied_kg = pricing.embodied ? pricing.embodied->kg_for(device_seconds) : unknown,
            .units = run.units};
}

std::vector<Assumption> assumptions_of(const Estimate& estimate, const Charge& charge) {
    std::vector<Assumption> notes = estimate.pricing.assumptions(charge.footprint());
    notes.insert(notes.begin() + 1, {"power", fmt::format("{} W ({})", estimate.run.watts,
                                                          estimate.run.power_source)});
    if (estimate.run.memory_gigabytes > 0) {
        notes.insert(
            notes.begin() + 2,
            {"memory",
             fmt::format(
                 "{} W more, estimated for {} GB at {} W each (Cloud Carbon Footprint's figure)",
                 rounded(memory_watts_of(estimate.run)), rounded(estimate.run.memory_gigabytes),
                 dram_watts_per_gigabyte)});
    }
    if (estimate.run.device) {
        notes.push_back(
            {"cloud", describe_price(estimate.pricing.cloud_prices, *estimate.run.device)});
    }
    return notes;
}

}  // namespace

std::string estimate_as_text(const Estimate& estimate) {
    const Charge charge = charge_from(estimate, start_of(estimate));
    const Footprint footprint = charge.footprint();
    TextTable table({"Estimated", fmt::format("for {} from {}", duration(charge.seconds),
                                              utc_text(start_of(estimate)))});
    if (estimate.cleanest_start) {
        table.add(
            {"  start",
             fmt::format("the cleanest in the window; from {} it would be {} CO2e",
                         utc_text(estimate.run.start),
                         mass(charge_from(estimate, estimate.run.start).footprint().co2_kg))});
    }
    table.add({"  energy", fmt::format("{} kWh, with PUE", rounded(footprint.energy_kwh))});
    table.add({"  CO2e", fmt::format("{} ({} lb)", mass(footprint.co2_kg),
                                     rounded(1000 * footprint.co2_kg / grams_per_pound))});
    if (estimate.pricing.embodied) table.add({"  embodied", mass(charge.embodied_kg)});
    table.add({"  electricity", dollars(footprint.electricity_usd)});
    if (price_of(estimate) != nullptr) {
        table.add({"  or cloud", fmt::format("{} to {}", dollars(charge.cloud.low_usd),
                                             dollars(charge.cloud.high_usd))});
    }
    return fmt::format("{}\n{}\n{}", table.render(),
                       carbon_in_context(footprint.co2_kg, score_of(charge, estimate.pricing)),
                       assumptions_table(assumptions_of(estimate, charge)));
}

std::string estimate_as_json(const Estimate& estimate) {
    const Charge charge = charge_from(estimate, start_of(estimate));
    const double joules = joules_of(estimate.run);
    Json fields{{"start", start_of(estimate)},
                {"start_utc", utc_text(start_of(estimate))},
                {"watts", estimate.run.watts},
                {"memory_watts", memory_watts_of(estimate.run)}};
    fields.update(cost_fields(charge));
    fields.erase("gpu_joules");
    fields.update({{"device_joules", joules},
                   {"estimated_joules", joules},
                   {"energy_source", "estimated"},
                   {"pue", estimate.pricing.tariff.pue},
                   {"carbon_g_per_kwh", estimate.pricing.effective_intensity(charge.footprint())}});
    if (estimate.cleanest_start) {
        fields["co2_kg_without_waiting"] =
            charge_from(estimate, estimate.run.start).footprint().co2_kg;
    }
    fields.update(score_fields(score_of(charge, estimate.pricing)));
    fields["comparisons"] = comparison_fields(charge.footprint().co2_kg);
    fields["assumptions"] = assumption_fields(assumptions_of(estimate, charge));
    return json_text(fields);
}

}  // namespace berth::analysis
