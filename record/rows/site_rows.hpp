// The tables that hold a leg's prices and carbon intensities, for a report to apply.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "record/rows/leg_rows.hpp"

namespace berth::record {

/// After a setting's name, for the row that holds the text of the file which the setting names.
inline constexpr std::string_view file_text_suffix = "_table";

/// One key of a leg's [site], whether it was given to that leg or inherited. A file's text and the
/// series in it are stored by the first leg that uses them, and later legs refer to that leg.
struct SiteRow {
    static constexpr std::string_view table = "site";
    std::string setting;
    std::string value;
    LegId leg{};
    Origin origin{};
    std::int32_t is_legacy = 0;  ///< 1 if inherited from a berth that guessed at units and zones.
    std::string path;            ///< Where a resumed run looks for the file again.
    std::int32_t file_leg = no_number;  ///< The leg that stored the file's text.
    std::string file_checksum;
    std::int32_t series_leg = no_number;  ///< The leg that stored the series, as RateRows.
    std::string series_checksum;
    std::string series_source;    ///< The series' publisher and basis, as far as they are known.
    std::string series_warnings;  ///< What was doubtful when the file was read, one a line.
    std::string overridden;       ///< The job file's value, if an option won over it.

    [[nodiscard]] bool holds_a_file() const { return setting.ends_with(file_text_suffix); }
    static void columns(auto& row, auto column) {
        column("leg", row.leg);
        column("setting", row.setting);
        column("value", row.value);
        column("origin", row.origin);
        column("is_legacy", row.is_legacy);
        column("path", row.path);
        column("file_leg", row.file_leg);
        column("file_checksum", row.file_checksum);
        column("series_leg", row.series_leg);
        column("series_checksum", row.series_checksum);
        column("series_source", row.series_source);
        column("series_warnings", row.series_warnings);
        column("overridden", row.overridden);
    }
};

/// The settings that may name a series.
enum class RateKind : std::uint8_t { carbon, electricity_usd_per_kwh };
constexpr auto names_of(RateKind /*tag*/) {
    return std::to_array<std::string_view>({"carbon", "electricity_usd_per_kwh"});
}

/// One step of a series as it was parsed, so that a later berth's readers cannot change it.
struct RateRow {
    static constexpr std::string_view table = "rates";
    LegId leg{};
    RateKind setting{};
    Time start = unknown;
    Time end = unknown;
    double value = unknown;  ///< Grams of CO2e, or dollars, a kWh.
    std::int32_t is_forecast = 0;

    static void columns(auto& row, auto column) {
        column("leg", row.leg);
        column("setting", row.setting);
        column("start", row.start, unit::time);
        column("end", row.end, unit::time);
        column("value", row.value);
        column("is_forecast", row.is_forecast);
    }
};

}  // namespace berth::record
