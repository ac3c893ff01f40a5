#include "analysis/pricing/pricing.hpp"

#include <array>
#include <cmath>

#include <fmt/format.h>

#include "analysis/pricing/countries.hpp"
#include "analysis/pricing/daily_prices.hpp"
#include "analysis/pricing/devices.hpp"
#include "analysis/pricing/heading_unit.hpp"
#include "analysis/pricing/series.hpp"
#include "analysis/tables/tables.hpp"
#include "analysis/text/words.hpp"
#include "base/errors.hpp"
#include "base/input/quantities.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

using Value = Site::Value;

constexpr const char* strubells_default = "the default, from Strubell et al. 2019";

Value value_or(const Site& site, std::string_view key, std::string text, std::string origin = {}) {
    const Value* value = site.find(key);
    return value != nullptr ? *value : Value{std::move(text), "", std::move(origin)};
}

double number_in(const Value& value, double least, double most = 1e6) {
    const auto number = to_double(value.text);
    if (!number || std::isnan(*number) || *number < least || *number > most) {
        value.reject(fmt::format("is {}, but must be a number, {} or {}", in_quotes(value.text),
                                 number > most ? most : least, number > most ? "less" : "more"));
    }
    return *number;
}

CountryIntensity constant_intensity(const Value& value, Time time, Pricing& pricing) {
    if (const auto grams = parse_carbon_intensity(value.text)) {
        const auto reason = why_implausible(Quantity::intensity, std::array{*grams});
        if (const std::string_view bare = trim(value.text); reason && to_double(bare)) {
            Doubts(value.provenance, pricing.warnings)
                .raise(
                    fmt::format("{0} has no unit, and {1}; state it, as in {2}kg/kWh or {2}g/kWh",
                                value.label, *reason, *grams));
        }
        return {*grams, value.origin};
    }
    if (auto country = country_intensity(value.text, year_of(time))) return std::move(*country);
    const std::string nearest = suggest(value.text, country_names());
    value.reject(fmt::format(
        "is {}, which is neither an intensity in a known unit, a known country nor a file; {}",
        in_quotes(value.text),
        nearest.ends_with('?') ? nearest
                               : "give grams per kWh (400), a number with a unit (0.954lb/kWh) or "
                                 "an ISO code (DE, USA)"));
}

/// Passes on the series' warnings, and returns its source in words.
std::string cite(const Value& file, const Series& series, Pricing& pricing) {
    pricing.warnings.insert(pricing.warnings.end(), series.warnings.begin(), series.warnings.end());
    return std::filesystem::path(file.text).filename().string() +
           (series.source.empty() ? "" : ": " + series.source);
}

void choose_carbon(const Site& site, const Interval& span, Pricing& pricing) {
    std::optional<double> fallback;
    if (const Value* given = site.find("carbon_fallback")) {
        const auto [grams, source] = constant_intensity(*given, span.start, pricing);
        fallback = grams;
        pricing.fallback_source = fmt::format("{:.6g} g CO2e/kWh ({})", grams, source);
    }
    const Value carbon = value_or(site, "carbon", "World");
    if (const Series* series = site.series("carbon")) {
        pricing.tariff.grams_co2_per_kwh = Rate(series->steps, fallback);
        pricing.carbon_source = cite(carbon, *series, pricing);
        return;
    }
    const auto [grams, source] = constant_intensity(carbon, span.start, pricing);
    pricing.tariff.grams_co2_per_kwh = Rate(grams);
    pricing.carbon_source = (site.find("carbon") == nullptr ? "the default: " : "") + source;
    pricing.is_carbon_bare =
        source == carbon.origin && carbon.label != value_or(site, "preset", "").label;
    pricing.counts_purchases =
        site.text_of("preset") == "strubell-2020-cloud" && carbon.text == "0.477lb/kWh";
    if (pricing.counts_purchases) {
        pricing.carbon_source += ": the US average, halved for a cloud's renewable purchases";
    }
}

double constant_price(const Value& value, Pricing& pricing) {
    const std::optional<WrittenPrice> price = parse_price(value.text);
    if (!price || price->usd_per_kwh < 0 || price->usd_per_kwh > 1e6) {
        value.reject(fmt::format(
            "is {}, but must be a number, 0 or more, as in 0.12, 12cents/kWh or 120usd/MWh; "
            "convert any other currency to dollars",
            in_quotes(value.text)));
    }
    const auto reason = why_implausible(Quantity::price, std::array{price->usd_per_kwh});
    if (reason && !price->has_unit) {
        Doubts(value.provenance, pricing.warnings)
            .raise(fmt::format(
                "{0} has no unit, and {1}; state it, as in {2}cents/kWh, {2}usd/MWh or {2}usd/kWh",
                value.label, *reason, price->usd_per_kwh));
    }
    return price->usd_per_kwh;
}

void choose_daily_prices(const Site& site, const Value& price, const DailyPrices& daily,
                         const Interval& span, Pricing& pricing) {
    const std::optional<TimeZone> zone = daily.zone ? daily.zone : site.time_zone();
    if (!zone && !daily.is_flat()) {
        Doubts(price.provenance, pricing.warnings)
            .raise(fmt::format("{} goes by the time of day, but in no zone; name it with time_zone "
                               "or --time-zone, as Europe/Berlin or UTC",
                               price.label));
    }
    pricing.tariff.usd_per_kwh =
        daily.is_flat() ? Rate(daily.bands.begin()->second)
                        : Rate(day_after_day(daily, zone.value_or(TimeZone()), span), std::nullopt);
    pricing.price_source = fmt::format(
        "by the time of day in {}: {}",
        daily.zone ? "the zone that it states" : site.text_of("time_zone").value_or("UTC"),
        price.text);
}

void choose_price(const Site& site, const Interval& span, Pricing& pricing) {
    const Value price = value_or(site, "electricity_usd_per_kwh", "0.12", strubells_default);
    if (const Series* series = site.series("electricity_usd_per_kwh")) {
        pricing.tariff.usd_per_kwh = Rate(series->steps, std::nullopt);
        pricing.price_source = cite(price, *series, pricing);
        return;
    }
    const Doubts doubts(price.provenance, pricing.warnings);
    std::optional<DailyPrices> daily;
    if (price.file_text) {
        daily = daily_prices_in_table(price.text, *price.file_text, doubts);
    } else if (is_among('=', price.text)) {
        daily = price.blamed_for([&] { return parse_daily_prices(price.text, doubts); });
    }

    if (daily) {
        choose_daily_prices(site, price, *daily, span, pricing);
    } else {
        pricing.tariff.usd_per_kwh = Rate(constant_price(price, pricing));
        pricing.price_source = price.origin;
    }
}

double effective(const Rate& rate, double amount, double kwh) {
    return rate.is_constant() ? rate.at(0).value : amount / kwh;
}

std::string weighted(const Rate& rate, double figure, std::string_view pattern) {
    if (std::isnan(figure)) return "unknown";
    return fmt::format(fmt::runtime(pattern), figure) +
           (rate.is_constant() ? "" : ", weighted by when the energy was drawn");
}

}  // namespace

Pricing::Pricing(const Site& site, const Interval& span) {
    const Value pue = value_or(site, "pue", "1.58", strubells_default);
    tariff.pue = number_in(pue, 1);
    pue_source = pue.origin;
    std::ignore = site.time_zone();  // a wrong one is named even where nothing needs it
    choose_carbon(site, span, *this);
    choose_price(site, span, *this);

    const Value* prices = site.find("cloud_prices");
    cloud_prices =
        prices != nullptr && prices->file_text
            ? parse_cloud_prices(prices->text, *prices->file_text, {prices->provenance, warnings})
            : parse_cloud_prices("the built-in prices", built_in::cloud_gpu_prices(),
                                 {Provenance::given, warnings});

    const Seconds life = number_in(value_or(site, "lifetime_years", "4"), 0.01) * seconds_per_year;
    const double use_factor = number_in(value_or(site, "use_factor", "1"), 0.01, 1);
    if (const Value* kg = site.find("embodied_kg_per_slot")) {
        embodied = Embodied{number_in(*kg, 0), life, use_factor};
    }
    per = site.text_of("per").value_or(per);
}

std::optional<std::string> Pricing::describe_gap(const Interval& interval) const {
    const auto carbon_gap = tariff.grams_co2_per_kwh.first_gap(interval);
    const auto gap = carbon_gap ? carbon_gap : tariff.usd_per_kwh.first_gap(interval);
    if (!gap) return std::nullopt;
    const std::string& source = carbon_gap ? carbon_source : price_source;
    return fmt::format("{}: has no {} from {} to {} ({}); give a file that covers this gap{}",
                       source.substr(0, source.find(": ")), carbon_gap ? "intensity" : "price",
                       utc_text(gap->start), utc_text(gap->end), duration(gap->length()),
                       carbon_gap ? ", or name a number or a country with --carbon-fallback" : "");
}

double Pricing::effective_intensity(const Footprint& footprint) const {
    return effective(tariff.grams_co2_per_kwh, 1000 * footprint.co2_kg, footprint.energy_kwh);
}

double Pricing::effective_price(const Footprint& footprint) const {
    return effective(tariff.usd_per_kwh, footprint.electricity_usd, footprint.energy_kwh);
}

std::vector<Assumption> Pricing::assumptions(const Footprint& footprint) const {
    std::vector<Assumption> notes{
        {"method",
         "kWh = PUE x device joules / 3,600,000, and CO2e and electricity follow from kWh "
         "(Strubell et al. 2019)"},
        {"PUE", fmt::format("{} ({})", tariff.pue, pue_source)},
        {"carbon", fmt::format("{} ({})",
                               weighted(tariff.grams_co2_per_kwh, effective_intensity(footprint),
                                        "{:.6g} g CO2e/kWh"),
                               carbon_source)}};
    if (footprint.forecast_kwh > 0) {
        notes.push_back(
            {"carbon", fmt::format("{} kWh at a forecast, where no actual figure was given",
                                   rounded(footprint.forecast_kwh))});
    }
    if (footprint.fallback_kwh > 0) {
        notes.push_back({"carbon", fmt::format("{} kWh in the file's gaps, at the fallback of {}",
                                               rounded(footprint.fallback_kwh), fallback_source)});
    }
    notes.push_back(
        {"embodied", embodied ? fmt::format("{} kg a slot, over {:g} years at a use factor of {}",
                                            embodied->kg_per_slot,
                                            embodied->life / seconds_per_year, embodied->use_factor)
                              : "not included"});
    notes.push_back(
        {"electricity",
         fmt::format("{} ({})",
                     weighted(tariff.usd_per_kwh, effective_price(footprint), "${:.6g} a kWh"),
                     price_source)});
    for (const std::string& warning : warnings) notes.push_back({"warning", warning});
    return notes;
}

}  // namespace berth::analysis
