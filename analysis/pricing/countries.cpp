#include "analysis/pricing/countries.hpp"

#include <fmt/format.h>

#include "analysis/tables/tables.hpp"
#include "base/input/table.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

const Table& yearly() {
    static const Table table("the built-in intensities", built_in::grid_intensity_yearly(), "iso3");
    return table;
}

/// In lower case, and with a two-letter code turned into its three letters.
std::string country_key(std::string_view country) {
    static const Table codes("the built-in country codes", built_in::country_codes(), "iso2");
    std::string key = lower_case(trim(country));
    for (const Table::Row& row : codes.rows()) {
        if (lower_case(row.cells[0]) == key) return lower_case(row.cells[1]);
    }
    return key;
}

}  // namespace

std::optional<CountryIntensity> country_intensity(std::string_view country, int year) {
    const std::size_t name = yearly().column("country");
    const std::size_t code = yearly().column("iso3");
    const std::size_t when = yearly().column("year");
    const std::string key = country_key(country);

    // Each country's rows are in order of year.
    const Table::Row* chosen = nullptr;
    for (const Table::Row& row : yearly().rows()) {
        if (lower_case(row.cells[name]) != key && lower_case(row.cells[code]) != key) continue;
        if (chosen == nullptr || yearly().amount(row, when) <= year) chosen = &row;
    }
    if (chosen == nullptr) return std::nullopt;
    return CountryIntensity{
        yearly().amount(*chosen, yearly().column("gco2e_per_kwh")),
        fmt::format("{}, {} average, life-cycle; Ember (2026) via Our World in Data, CC BY 4.0",
                    chosen->cells[name], chosen->cells[when])};
}

Words country_names() {
    Words names;
    const std::size_t name = yearly().column("country");
    for (const Table::Row& row : yearly().rows()) names.push_back(row.cells[name]);
    return names;
}

}  // namespace berth::analysis
