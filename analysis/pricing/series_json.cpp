// The answers of NESO's, WattTime's and Electricity Maps' web services, saved as files.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "analysis/pricing/heading_unit.hpp"
#include "analysis/pricing/series.hpp"
#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "policies/accounting/footprint.hpp"

namespace berth::analysis {
namespace {

/// Unlike berth's own Json, it finds a key without a search through all the others.
using Document = nlohmann::json;

constexpr std::size_t deepest_json = 20;
constexpr std::size_t most_json_values = 3'000'000;

/// Null if it is absent.
const Document& member(const Document& object, const char* key) {
    static const Document absent;
    return object.contains(key) ? object.at(key) : absent;
}

std::string text_of(const Document& value) {
    return value.is_string() ? value.get<std::string>() : value.dump();
}

/// Before it is parsed, since a tree takes many times the room of its text.
void require_json_within_limits(const SeriesFile& file) {
    const auto require = [&](std::size_t count, std::size_t most, std::string_view what) {
        if (count <= most) return;
        throw InputError(
            fmt::format("{}: is past the limit of {} {} for a series in JSON; download "
                        "a shorter period",
                        file.name, most, what));
    };
    const bool is_given = file.doubts.provenance() == Provenance::given;
    if (is_given) require(file.text.size(), largest_text_file, "bytes");
    std::size_t depth = 0;
    std::size_t values = 0;
    bool is_quoted = false;
    for (std::size_t at = 0; at < file.text.size(); ++at) {
        const char letter = file.text[at];
        if (letter == '"') is_quoted = !is_quoted;
        if (letter == '\\') ++at;
        if (is_quoted) continue;
        if (letter == '[' || letter == '{') require(++depth, deepest_json, "levels of nesting");
        if ((letter == ']' || letter == '}') && depth > 0) --depth;
        if (is_given && is_among(letter, "[{,")) require(++values, most_json_values, "values");
    }
}

Document parse(const SeriesFile& file) {
    require_json_within_limits(file);
    try {
        return Document::parse(file.text);
    } catch (const Document::exception& error) {
        const std::string_view what = error.what();
        throw InputError(fmt::format("{}: is not valid JSON ({}); download it again", file.name,
                                     on_one_line(what.substr(what.find(' ') + 1, 200))));
    }
}

class SeriesJson {
public:
    explicit SeriesJson(const SeriesFile& file)
        : file_(&file),
          root_(parse(file)),
          zone_(file.doubts.is_legacy() ? TimeZone() : file.time_zone) {}

    Samples read() {
        const Document& entries = find_entries();
        const auto has = [&](const char* key) {
            return file_->quantity == Quantity::intensity && entries.is_array() &&
                   !entries.empty() && entries.front().contains(key);
        };
        auto sample_in = &SeriesJson::electricity_maps_sample;
        if (has("intensity")) {
            samples_.source = "National Energy System Operator, Great Britain, direct, average";
            sample_in = &SeriesJson::neso_sample;
        } else if (has("point_time")) {
            describe_watttime(member(root_, "meta"));
            sample_in = &SeriesJson::watttime_sample;
        } else if (has("carbonIntensity")) {
            const bool is_direct = member(entries.front(), "emissionFactorType") == "direct";
            samples_.source =
                fmt::format("Electricity Maps, {}, average", is_direct ? "direct" : "life-cycle");
        } else {
            throw InputError(
                fmt::format("{}: is not a series of intensities from NESO, WattTime or Electricity "
                            "Maps; give a CSV file with a column of times and one of values",
                            file_->name));
        }

        samples_.places_are_lines = false;
        for (const Document& entry : entries) {
            const std::size_t place = samples_.rows.size() + 1;
            try {
                SeriesSample& sample = samples_.rows.emplace_back((this->*sample_in)(entry));
                sample.place = place;
                sample.is_forecast = sample.is_forecast || is_forecast_;
            } catch (const InputError& error) {
                throw InputError(fmt::format("{}: entry {}: {}", file_->name, place, error.what()));
            }
        }
        return std::move(samples_);
    }

private:
    const Document& find_entries() {
        const Document* holder = &root_;
        // NESO nests a region's.
        for (const char* key : {"data", "data", "history", "forecast"}) {
            if (!holder->contains(key)) continue;
            holder = &holder->at(key);
            is_forecast_ = std::string_view(key) == "forecast";
        }
        return *holder;
    }

    void describe_watttime(const Document& meta) {
        if (!stated_unit(meta) && !file_->doubts.is_legacy()) {
            throw InputError(fmt::format(
                "{}: its meta gives no units; download it whole, as co2_moer or co2_aoer",
                file_->name));
        }
        const Document& signal = member(meta, "signal_type");
        if (signal == "health_damage") {
            file_->doubts.raise(fmt::format(
                "{}: is WattTime's health damage, and not CO2; download co2_moer or co2_aoer",
                file_->name));
        }
        samples_.source =
            fmt::format("WattTime, direct, {}", signal == "co2_aoer" ? "average" : "marginal");
        const Document& period = member(meta, "data_point_period_seconds");
        if (period.is_number() && period > 0) samples_.step = period.get<double>();
        is_forecast_ = is_forecast_ || meta.contains("generated_at");
    }

    [[nodiscard]] std::optional<double> stated_unit(const Document& object) const {
        const Document& words = member(object, object.contains("units") ? "units" : "unit");
        if (words.is_null() || file_->doubts.is_legacy()) return std::nullopt;
        const auto unit = unit_in_heading(text_of(words), Quantity::intensity);
        if (unit && unit->is_stated) return unit->size;
        throw InputError(fmt::format(
            "{}: its unit is {}, which is unknown; download CO2 in g, kg or lb, per kWh or MWh",
            file_->name, in_quotes(text_of(words))));
    }

    Time time_in(const Document& entry, const char* key) {
        const std::string text = text_of(member(entry, key));
        if (const auto stamp = parse_timestamp(text); stamp && !stamp->offset && !zone_) {
            file_->doubts.raise(fmt::format("{} is {}", key, ask_for_a_zone(text)));
            zone_ = TimeZone();
        }
        try {
            return zone_ ? instant_of(text, *zone_) : instant_of(text, {});
        } catch (const InputError& error) {
            throw InputError(fmt::format("{} is {}", key, error.what()));
        }
    }

    /// In the unit that the entry or the file states, or else in the publisher's.
    [[nodiscard]] std::optional<double> amount_in(const Document& entry, const char* key,
                                                  double usual_unit = 1) const {
        const Document& value = member(entry, key);
        if (value.is_null()) return std::nullopt;
        if (!value.is_number() || value.get<double>() < 0) {
            throw InputError(fmt::format("{} is {}, but must be a number, 0 or more", key,
                                         in_quotes(text_of(value))));
        }
        return value.get<double>() * stated_unit(entry).value_or(unit_.value_or(usual_unit));
    }

    SeriesSample neso_sample(const Document& entry) {
        // NESO's series has a few actual values of 0, which no half-hour in Great Britain has had.
        const auto actual = amount_in(member(entry, "intensity"), "actual");
        const bool is_forecast = actual.value_or(0) == 0;
        const Interval interval{time_in(entry, "from"), time_in(entry, "to")};
        if (interval.length() <= 0) throw InputError("it ends before it starts; download it again");
        return {.time = interval.start,
                .value = is_forecast ? amount_in(member(entry, "intensity"), "forecast") : actual,
                .is_forecast = is_forecast,
                .end = interval.end};
    }

    SeriesSample watttime_sample(const Document& entry) {
        return {time_in(entry, "point_time"), amount_in(entry, "value", grams_per_pound / 1000)};
    }

    SeriesSample electricity_maps_sample(const Document& entry) {
        return {time_in(entry, "datetime"), amount_in(entry, "carbonIntensity")};
    }

    const SeriesFile* file_;
    Document root_;
    std::optional<double> unit_ = stated_unit(root_.contains("meta") ? root_["meta"] : root_);
    std::optional<TimeZone> zone_;
    bool is_forecast_ = false;  ///< All the entries are forecasts.
    Samples samples_;
};

}  // namespace

Samples samples_in_json(const SeriesFile& file) {
    return SeriesJson(file).read();
}

}  // namespace berth::analysis
