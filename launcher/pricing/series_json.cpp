// The answers of NESO's, WattTime's and Electricity Maps' web services, saved as files.
#include <fmt/format.h>

#include "launcher/input/suggest.hpp"
#include "launcher/output/json.hpp"
#include "launcher/pricing/series.hpp"
#include "policies/accounting/footprint.hpp"
#include "runtime/base/errors.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

/// Null if it is absent.
const Json& member(const Json& object, const char* key) {
    static const Json absent;
    return object.contains(key) ? object.at(key) : absent;
}

std::string text_of(const Json& value) {
    return value.is_string() ? value.get<std::string>() : value.dump();
}

Time time_in(const Json& entry, const char* key) {
    try {
        return instant_of(text_of(member(entry, key)), {});
    } catch (const InputError& error) {
        throw InputError(fmt::format("{} is {}", key, error.what()));
    }
}

std::optional<double> amount_in(const Json& entry, const char* key, double unit = 1) {
    const Json& value = member(entry, key);
    if (value.is_null()) return std::nullopt;
    if (value.is_number() && value.get<double>() >= 0) return unit * value.get<double>();
    throw InputError(
        fmt::format("{} is {}, but must be a number, 0 or more", key, in_quotes(text_of(value))));
}

SeriesSample neso_sample(const Json& entry) {
    // Its series has a few actual values of 0, which no half-hour in Great Britain has had.
    const auto actual = amount_in(member(entry, "intensity"), "actual");
    const bool is_forecast = actual.value_or(0) == 0;
    const Interval interval{time_in(entry, "from"), time_in(entry, "to")};
    if (interval.length() <= 0) throw InputError("it ends before it starts; download it again");
    return {.time = interval.start,
            .value = is_forecast ? amount_in(member(entry, "intensity"), "forecast") : actual,
            .is_forecast = is_forecast,
            .end = interval.end};
}

SeriesSample watttime_sample(const Json& entry) {
    return {time_in(entry, "point_time"), amount_in(entry, "value", grams_per_pound / 1000)};
}

SeriesSample electricity_maps_sample(const Json& entry) {
    return {time_in(entry, "datetime"), amount_in(entry, "carbonIntensity")};
}

Samples describe_watttime(const SeriesFile& file, const Json& meta) {
    if (member(meta, "units") != "lbs_co2_per_mwh") {
        throw InputError(
            fmt::format("{}: its unit is {}, which is unknown; download co2_moer or co2_aoer, in "
                        "lbs_co2_per_mwh",
                        file.name, in_quotes(text_of(member(meta, "units")))));
    }
    const Json& period = member(meta, "data_point_period_seconds");
    return {
        .source = fmt::format("WattTime, direct, {}",
                              member(meta, "signal_type") == "co2_aoer" ? "average" : "marginal"),
        .step =
            period.is_number() && period > 0 ? std::optional(period.get<double>()) : std::nullopt};
}

Json parse(const SeriesFile& file) {
    constexpr int deepest = 20;
    const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
        if (depth <= deepest) return true;
        throw InputError(fmt::format("{}: is nested too deeply to be a series", file.name));
    };
    try {
        return Json::parse(file.text, limit_depth);
    } catch (const Json::exception& error) {
        const std::string_view what = error.what();
        throw InputError(fmt::format("{}: is not valid JSON ({}); download it again", file.name,
                                     on_one_line(what.substr(what.find(' ') + 1, 200))));
    }
}

const Json* entries_of(const Json* holder) {
    for (const char* key : {"data", "data", "history", "forecast"}) {  // NESO nests a region's
        if (holder->contains(key)) holder = &holder->at(key);
    }
    return holder;
}

}  // namespace

Samples samples_in_json(const SeriesFile& file) {
    const Json root = parse(file);
    const Json& entries = *entries_of(&root);
    const auto has = [&](const char* key) {
        return file.quantity == Quantity::intensity && entries.is_array() && !entries.empty() &&
               entries.front().contains(key);
    };

    Samples samples;
    auto* read = electricity_maps_sample;
    if (has("intensity")) {
        samples.source = "National Energy System Operator, Great Britain, direct, average";
        read = neso_sample;
    } else if (has("point_time")) {
        samples = describe_watttime(file, member(root, "meta"));
        read = watttime_sample;
    } else if (has("carbonIntensity")) {
        const bool is_direct = member(entries.front(), "emissionFactorType") == "direct";
        samples.source =
            fmt::format("Electricity Maps, {}, average", is_direct ? "direct" : "life-cycle");
    } else {
        throw InputError(
            fmt::format("{}: is not a series of intensities from NESO, WattTime or Electricity "
                        "Maps; give a CSV "
                        "file with a column of times and one of values",
                        file.name));
    }

    samples.places_are_lines = false;
    for (const Json& entry : entries) {
        const std::size_t place = samples.rows.size() + 1;
        try {
            samples.rows.emplace_back(read(entry)).place = place;
        } catch (const InputError& error) {
            throw InputError(fmt::format("{}: entry {}: {}", file.name, place, error.what()));
        }
    }
    return samples;
}

}  // namespace berth
