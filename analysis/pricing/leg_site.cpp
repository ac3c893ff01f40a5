#include "analysis/pricing/leg_site.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

using SiteRows = std::vector<record::SiteRow>;
using Legs = IdVector<LegId, record::RunRow>;

/// The last row of a leg's settings. A leg of an old format that lacks it has its files read as
/// Provenance::legacy says, and any other was killed before its settings were all written.
constexpr std::string_view reader_setting = "reader_version";

/// A series is stored from this long before its leg, since a later leg's clock may be behind.
constexpr Seconds series_margin = seconds_per_day;

bool has_reader_row(const SiteRows& rows) {
    return std::ranges::count(rows, reader_setting, &record::SiteRow::setting) > 0;
}

/// For each leg, the rows of the settings that price it.
IdVector<LegId, SiteRows> settings_by_leg(const Legs& legs, const SiteRows& settings) {
    IdVector<LegId, SiteRows> rows(legs.size());
    for (const record::SiteRow& row : settings) {
        if (rows.has(row.leg)) rows[row.leg].push_back(row);
    }
    const auto old_legs = static_cast<std::size_t>(
        std::ranges::find(legs, 0, &record::RunRow::old_format) - legs.begin());
    for (const LegId leg : legs.ids()) {
        const std::size_t index = index_of(leg);
        if (index + 1 < old_legs) {
            rows[leg] = rows[id_at<LegId>(old_legs - 1)];
        } else if (index >= old_legs && index > 0 && !has_reader_row(rows[leg])) {
            rows[leg] = rows[id_at<LegId>(index - 1)];
        }
    }
    return rows;
}

/// Formats 1 and 2 store a file's text again in every leg.
LegId leg_with_text_of(const record::SiteRow& row) {
    return row.file_leg == no_number ? row.leg : static_cast<LegId>(row.file_leg);
}

bool price_alike(const SiteRows& some, const SiteRows& others) {
    return std::ranges::equal(some, others, [](const auto& one, const auto& other) {
        return std::tie(one.setting, one.value, one.file_leg, one.series_leg) ==
               std::tie(other.setting, other.value, other.file_leg, other.series_leg);
    });
}

/// The files and series in a record that some legs' settings refer to.
class StoredFiles {
public:
    void want(const SiteRows& rows) {
        for (const record::SiteRow& row : rows) {
            texts_[text_key(row)];
            if (const auto key = series_key(row)) steps_[*key];
        }
    }

    void read(const record::RecordReader& record) {
        record.for_each<record::SiteRow>([&](record::SiteRow row) {
            const auto text = texts_.find({row.leg, row.setting});
            if (text == texts_.end()) return;
            text->second = std::make_shared<const std::string>(std::move(row.value));
        });
        record.for_each<record::RateRow>([&](const record::RateRow& row) {
            const auto series = steps_.find({row.leg, row.setting});
            if (series == steps_.end()) return;
            std::vector<Rate::Step>& steps = series->second;
            if (!(row.start <= row.end) ||
                (!steps.empty() && row.start < steps.back().interval.end)) {
                record.reject("its rates are out of order");
            }
            steps.push_back({{row.start, row.end},
                             row.value,
                             row.is_forecast != 0 ? Rate::Basis::forecast : Rate::Basis::given});
        });
        if (std::ranges::any_of(steps_, [](const auto& entry) { return entry.second.empty(); })) {
            record.reject("a leg's rates are not there");
        }
    }

    /// The site has its files and series only if they have been wanted and read.
    [[nodiscard]] Site site_of(const SiteRows& rows) const {
        const Provenance provenance =
            has_reader_row(rows) ? Provenance::recorded : Provenance::legacy;
        Site::Values values;
        for (const record::SiteRow& row : rows) {
            if (row.setting == reader_setting) continue;
            const auto text = texts_.find(text_key(row));
            values[row.setting] = {
                .text = row.value,
                .label = "the run's " + row.setting,
                .origin = "as it was run",
                .file_text = text != texts_.end() ? text->second : nullptr,
                .provenance = row.is_legacy != 0 ? Provenance::legacy : provenance,
                .given_by = row.origin,
                .path = row.path,
                .overridden = row.overridden};
        }
        Site site(std::move(values));
        for (const record::SiteRow& row : rows) {
            const auto key = series_key(row);
            const auto steps = key ? steps_.find(*key) : steps_.end();
            if (steps == steps_.end()) continue;
            const std::vector<std::string_view> warnings = split(row.series_warnings, "\n");
            site.adopt_series(row.setting, {.steps = steps->second,
                                            .source = row.series_source,
                                            .warnings = {warnings.begin(), warnings.end()},
                                            .checksum = row.series_checksum});
        }
        return site;
    }

private:
    using TextKey = std::pair<LegId, std::string>;
    using SeriesKey = std::pair<LegId, record::RateKind>;

    static TextKey text_key(const record::SiteRow& row) {
        return {leg_with_text_of(row), row.setting + std::string(record::file_text_suffix)};
    }
    static std::optional<SeriesKey> series_key(const record::SiteRow& row) {
        const auto kind = from_name<record::RateKind>(row.setting);
        if (!kind || row.series_leg == no_number) return std::nullopt;
        return SeriesKey{static_cast<LegId>(row.series_leg), *kind};
    }

    std::map<TextKey, std::shared_ptr<const std::string>> texts_;
    std::map<SeriesKey, std::vector<Rate::Step>> steps_;
};

SiteRows settings_of_last_leg(const record::RunState& past) {
    const record::RunRow* last = past.last_leg();
    return last == nullptr ? SiteRows{} : settings_by_leg(past.legs, past.site)[last->leg];
}

Site site_of_last_leg(const record::RunState& past, const record::RunFolder& folder) {
    const SiteRows rows = settings_of_last_leg(past);
    const auto may_name_a_file = [&](const record::SiteRow& row) {
        if (past.legs[row.leg].old_format != 0) {
            return from_name<record::RateKind>(row.setting) || row.setting == "cloud_prices";
        }
        return row.file_leg != no_number || row.series_leg != no_number;
    };
    StoredFiles files;
    if (std::ranges::any_of(rows, may_name_a_file)) {
        files.want(rows);
        files.read(record::RecordReader(folder.root));
    }
    return files.site_of(rows);
}

/// Whether a recorded value is the one that the recorded preset gives.
bool came_from_preset(const Site& earlier, const std::string& key) {
    const Site::Value* preset = earlier.find("preset");
    if (preset == nullptr) return false;
    Site alone;
    alone.set("preset", *preset);
    const Site::Value* filled = alone.find(key);
    const Site::Value* value = earlier.find(key);
    return filled != nullptr && value != nullptr && filled->text == value->text;
}

/// A forecast is downloaded again and again under one name.
Site::Value read_again_if_there(const std::string& key, const Site::Value& value) {
    if (std::error_code gone; !std::filesystem::is_regular_file(value.path, gone)) return value;
    Site site;
    site.set(key, {.text = value.path,
                   .label = value.label,
                   .origin = value.origin,

                   .given_by = value.given_by});
    Site::Value fresh = site.values().at(key);
    if (fresh.has_small_file()) fresh.text = value.text;
    return fresh;
}

/// What is given now from one origin, over what the earlier leg had from the same.
Site::Values carried_on(const Site& earlier, const Site& given, record::Origin origin) {
    Site::Values values;
    for (const auto& [key, value] : earlier.values()) {
        if (value.given_by == origin) values[key] = value;
    }
    Site::Values fresh = given.values();
    if (const Site::Value* preset = given.find("preset");
        preset != nullptr && origin == record::Origin::option) {
        // An option wins over --preset, in whichever legs the two were given.
        std::erase_if(fresh, [&](const auto& entry) {
            const auto& [key, value] = entry;
            return key != "preset" && value.label == preset->label && values.contains(key) &&
                   !came_from_preset(earlier, key);
        });
    }
    const Site::Value* old_carbon = earlier.find("carbon");
    if (const auto carbon = fresh.find("carbon");
        carbon != fresh.end() &&
        (old_carbon == nullptr || old_carbon->text != carbon->second.text)) {
        for (const char* key : keys_that_go_with_carbon) values.erase(key);
    }
    for (auto& [key, value] : fresh) {
        value.given_by = origin;
        values[key] = std::move(value);
    }
    return values;
}

/// The leg that stored something with that checksum for the setting, if any did.
std::int32_t leg_that_stored(const SiteRows& earlier, const record::SiteRow& row,
                             std::string record::SiteRow::* checksum,
                             std::int32_t record::SiteRow::* leg) {
    const auto same = std::ranges::find_if(earlier, [&](const record::SiteRow& other) {
        return other.setting == row.setting && other.*checksum == row.*checksum;
    });
    return same == earlier.end() ? no_number : (*same).*leg;
}

void store_text(const std::string& text, const SiteRows& earlier, record::SiteRow& row,
                std::vector<record::Row>& rows) {
    using record::SiteRow;
    row.file_checksum = checksum_of(text);
    row.file_leg = leg_that_stored(earlier, row, &SiteRow::file_checksum, &SiteRow::file_leg);
    if (row.file_leg != no_number) return;
    row.file_leg = static_cast<std::int32_t>(row.leg);
    rows.emplace_back(SiteRow{row.setting + std::string(record::file_text_suffix), text, row.leg});
}

void store_series(const Series& series, record::RateKind kind, Time start, const SiteRows& earlier,
                  record::SiteRow& row, std::vector<record::Row>& rows) {
    using record::SiteRow;
    row.series_checksum = series.checksum;
    row.series_source = valid_utf8(series.source);
    row.series_warnings = valid_utf8(fmt::to_string(fmt::join(series.warnings, "\n")));
    row.series_leg = leg_that_stored(earlier, row, &SiteRow::series_checksum, &SiteRow::series_leg);
    if (row.series_leg != no_number) return;
    row.series_leg = static_cast<std::int32_t>(row.leg);
    // Most of a download is history, which prices nothing in this leg or a later one.
    for (const Rate::Step& step : series.steps) {
        if (step.interval.end < start - series_margin && &step != &series.steps.back()) continue;
        rows.emplace_back(record::RateRow{row.leg, kind, step.interval.start, step.interval.end,
                                          step.value, step.basis == Rate::Basis::forecast ? 1 : 0});
    }
}

}  // namespace

Site site_for_leg(const Site& from_file, const Site& from_options, const record::RunState& past,
                  const record::RunFolder& folder) {
    const Site earlier = site_of_last_leg(past, folder);
    const auto in_file = [&](const std::string& key) {
        return valid_utf8(from_file.text_of(key).value_or(""));
    };
    Site::Values options = carried_on(earlier, from_options, record::Origin::option);
    // An inherited option gives way once the file says something new.
    std::erase_if(options, [&](const auto& entry) {
        const auto& [key, value] = entry;
        return from_options.find(key) == nullptr && !in_file(key).empty() &&
               in_file(key) != value.overridden;
    });
    for (auto& [key, value] : options) value.overridden = in_file(key);
    Site::Values values = overlay(carried_on(earlier, from_file, record::Origin::file), options);
    for (auto& [key, value] : values) {
        if (value.provenance != Provenance::given) value = read_again_if_there(key, value);
    }
    return Site(std::move(values)).under({});
}

std::vector<std::string> changed_settings(const Site& site, const record::RunState& past) {
    std::vector<std::string> changes;
    for (const record::SiteRow& earlier : settings_of_last_leg(past)) {
        const Site::Value* now = site.find(earlier.setting);
        if (now == nullptr || valid_utf8(now->text) == earlier.value) continue;
        changes.push_back(fmt::format(
            "{} was {} before the run was resumed, and is {} from now on; earlier legs keep theirs",
            earlier.setting, in_quotes(earlier.value), in_quotes(now->text)));
    }
    return changes;
}

std::vector<record::Row> site_rows(const Site& site, const record::RunRow& leg,
                                   const std::vector<record::SiteRow>& earlier) {
    std::vector<record::Row> rows;
    for (const auto& [key, value] : site.values()) {
        record::SiteRow row{.setting = key,
                            .value = valid_utf8(value.text),
                            .leg = leg.leg,
                            .origin = value.given_by,
                            .is_legacy = value.provenance == Provenance::legacy ? 1 : 0,
                            .path = valid_utf8(value.path),
                            .overridden = value.overridden};
        // What a setting refers to comes first, so that no kill leaves it dangling.
        if (value.has_small_file()) store_text(*value.file_text, earlier, row, rows);
        const auto kind = from_name<record::RateKind>(key);
        if (const Series* series = site.series(key); series != nullptr && kind) {
            store_series(*series, *kind, leg.start, earlier, row, rows);
        }
        rows.emplace_back(std::move(row));
    }
    rows.emplace_back(record::SiteRow{std::string(reader_setting), "3", leg.leg});
    return rows;
}

std::vector<SiteOfLegs> recorded_sites(const record::RecordReader& record,
                                       const IdVector<LegId, record::RunRow>& legs,
                                       const std::vector<record::SiteRow>& settings) {
    const IdVector<LegId, SiteRows> rows = settings_by_leg(legs, settings);
    StoredFiles files;
    for (const SiteRows& of_leg : rows) files.want(of_leg);
    files.read(record);

    std::vector<SiteOfLegs> sites;
    for (const LegId leg : legs.ids()) {
        if (!sites.empty() && price_alike(rows[*sites.back().legs.begin()], rows[leg])) {
            ++sites.back().legs.last;
        } else {
            sites.push_back({IdRange<LegId>::only(leg), files.site_of(rows[leg])});
        }
    }
    return sites;
}

}  // namespace berth::analysis
