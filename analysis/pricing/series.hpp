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
    std::optional<TimeZone> time_zone;  ///< The zone of times that give no offset.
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
    std::string source;               ///< The publisher and basis, as far as they are known.
    std::optional<Where> lacks_unit;  ///< The heading that should have stated the unit.
    std::optional<Seconds> step;      ///< Set if the format fixes the step.
    std::optional<Seconds> step_if_alone;
    bool times_are_ends = false;
    bool places_are_lines = true;  ///< Otherwise places count the entries of a JSON list.
};

/// The complaint about a time with no offset, in a file with no zone.
[[nodiscard]] std::string ask_for_a_zone(std::string_view text);

/// Both readers throw InputError.
[[nodiscard]] Samples samples_in_table(const SeriesFile& file);
[[nodiscard]] Samples samples_in_json(const SeriesFile& file);

struct Series {
    std::vector<Rate::Step> steps;  ///< At least one.
    std::string source;
    std::vector<std::string> warnings;
    std::string checksum;  ///< Covers all the steps in the file, though a record keeps only some.
};

/// Tells whether a file or a series has changed; it is no defence against forgery.
[[nodiscard]] std::string checksum_of(std::string_view bytes);

/// Detects the format from the contents. A row covers one step, which is the commonest distance
/// between rows, so a longer jump is a gap. Throws InputError.
[[nodiscard]] Series read_series(const SeriesFile& file);

}  // namespace berth::analysis
