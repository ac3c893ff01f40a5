// Files of grid intensity or electricity price over time, as their publishers offer them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/pricing/doubts.hpp"
#include "base/input/timestamps.hpp"
#include "policies/accounting/rate.hpp"

namespace berth::analysis {

struct SeriesFile {
    std::string name;
    std::string_view text;
    Quantity quantity{};
    Doubts doubts;
    std::optional<TimeZone> time_zone;  ///< Of times that give no offset of their own.
    std::optional<std::string> column;  ///< A part of the heading of the values to use.
    std::optional<std::string> grid_zone;
};

/// One row of a file, in grams or dollars a kWh.
struct SeriesSample {
    Time time = 0;
    std::optional<double> value;  ///< None leaves a gap.
    std::size_t place = 0;
    bool is_forecast = false;
    std::optional<Time> end;
};

/// What a file says, before its rows are put in order.
struct Samples {
    std::vector<SeriesSample> rows;
    std::string source;               ///< Its publisher and basis, as far as they are known.
    std::optional<Where> lacks_unit;  ///< The heading that should have stated it.
    std::optional<Seconds> step;      ///< Where the format fixes it.
    std::optional<Seconds> step_if_alone;
    bool times_are_ends = false;
    bool places_are_lines = true;  ///< Otherwise they count the entries of a JSON list.
};

/// For a time with no offset, in a file with no zone.
[[nodiscard]] std::string ask_for_a_zone(std::string_view text);

/// Both throw InputError.
[[nodiscard]] Samples samples_in_table(const SeriesFile& file);
[[nodiscard]] Samples samples_in_json(const SeriesFile& file);

struct Series {
    std::vector<Rate::Step> steps;  ///< At least one.
    std::string source;
    std::vector<std::string> warnings;
};

/// Tells the format from the contents. A row covers one step, which is the commonest distance
/// between rows, so a longer jump is a gap. Throws InputError.
[[nodiscard]] Series read_series(const SeriesFile& file);

}  // namespace berth::analysis
