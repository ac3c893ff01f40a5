#include "analysis/report/report.hpp"

#include <fmt/format.h>

#include "analysis/text/words.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

std::optional<CarbonScore> carbon_score(const Charge& charge, const std::string& per,
                                        bool counts_purchases) {
    const bool is_sci = std::isfinite(charge.embodied_kg) && !counts_purchases;
    const double kg = charge.footprint().co2_kg + (is_sci ? charge.embodied_kg : 0);
    if (charge.units <= 0 || std::isnan(charge.units) || std::isnan(kg)) return std::nullopt;
    return CarbonScore{1000 * kg / charge.units, per, charge.units, is_sci};
}

}  // namespace

Report::Report(std::vector<RunCosts> all) : runs(std::move(all)), advice(advise(runs)) {
    for (const RunCosts& costs : runs) {
        total += costs.total;
        idle += costs.idle;
        not_held += costs.not_held;
        wasted += costs.wasted;
        wasted_attempts += costs.wasted_attempts;

        std::map<std::string_view, std::size_t> places;
        for (const JobId id : costs.jobs.ids()) {
            const std::string& name = costs.summary.jobs[id].job.sweep;
            if (name.empty()) continue;
            const auto [place, is_new] = places.try_emplace(name, sweeps.size());
            if (is_new) sweeps.push_back({name, costs.summary.record.string()});
            ++sweeps[place->second].jobs;
            sweeps[place->second].charge += costs.jobs[id];
        }
    }
}

std::optional<CarbonScore> score_of(const Charge& charge, const Pricing& pricing) {
    return carbon_score(charge, pricing.per, pricing.counts_purchases);
}

std::optional<CarbonScore> score_of(const Charge& charge, const RunPricing& pricing) {
    return carbon_score(charge, pricing.per(), pricing.counts_purchases());
}

std::optional<CarbonScore> score_of(const Report& report) {
    const std::string& per = report.runs.front().pricing.per();
    bool counts_purchases = false;
    for (const RunCosts& costs : report.runs) {
        if (costs.pricing.per() != per) return std::nullopt;
        counts_purchases |= costs.pricing.counts_purchases();
    }
    return carbon_score(report.total, per, counts_purchases);
}

std::string describe(const CarbonScore& score) {
    return fmt::format("{}: {} CO2e per {}{}", score.is_sci ? "SCI score" : "Operational carbon",
                       mass(score.grams / 1000), on_one_line(score.per),
                       score.per == "run" ? "" : fmt::format(", over {:.10g}", score.units));
}

std::string multiple(double co2_kg, const Yardstick& yardstick) {
    const double ratio = co2_kg / yardstick.co2_kg;
    if (ratio >= 0.01 || !std::isnormal(ratio)) return rounded(ratio) + " times";
    // Two significant digits, since the yardsticks themselves are rough.
    const double place = std::pow(10, std::floor(-std::log10(ratio)) - 1);
    std::string digits = fmt::format("{:.0f}", std::round(1 / ratio / place) * place);
    for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(digits.begin() + at, ',');
    return fmt::format("1/{} of", digits);
}

}  // namespace berth::analysis
