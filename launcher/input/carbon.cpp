#include "launcher/input/carbon.hpp"

#include <limits>

#include <fmt/format.h>

#include "launcher/input/quantities.hpp"
#include "launcher/input/suggest.hpp"
#include "launcher/input/table.hpp"
#include "launcher/tables/tables.hpp"
#include "runtime/base/errors.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

/// In lower case, and with a two-letter code turned into its three letters.
std::string country_key(std::string_view country) {
    static const Table codes("the built-in country codes", built_in::country_codes(), "iso2");
    std::string key = lower_case(trim(country));
    for (const Table::Row& row : codes.rows()) {
        if (lower_case(row.cells[0]) == key) return lower_case(row.cells[1]);
    }
    return key;
}

[[noreturn]] void reject_carbon(std::string_view carbon, const Words& countries) {
    const std::string nearest = suggest(carbon, countries);
    throw InputError(fmt::format(
        "carbon is {}, which is neither an intensity nor a known country; {}", in_quotes(carbon),
        nearest.ends_with('?') ? nearest
                               : "give grams per kWh (400), a number with a unit (0.954lb/kWh) or "
                                 "an ISO code (DE, USA)"));
}

}  // namespace

GridIntensity grid_intensity(std::string_view carbon, int year) {
    if (const auto grams = parse_carbon_intensity(carbon)) return {*grams};

    static const Table yearly("the built-in intensities", built_in::grid_intensity_yearly(),
                              "iso3");
    const std::size_t name = yearly.column("country");
    const std::size_t code = yearly.column("iso3");
    const std::size_t when = yearly.column("year");
    const std::string key = country_key(carbon);

    // Each country's rows are in order of year.
    const Table::Row* chosen = nullptr;
    Words countries;
    for (const Table::Row& row : yearly.rows()) {
        countries.push_back(row.cells[name]);
        if (lower_case(row.cells[name]) != key && lower_case(row.cells[code]) != key) continue;
        if (chosen == nullptr || yearly.amount(row, when) <= year) chosen = &row;
    }
    if (chosen == nullptr) reject_carbon(carbon, countries);
    return {yearly.amount(*chosen, yearly.column("gco2e_per_kwh")),
            fmt::format("{}, {} average, life-cycle; Ember (2026) via Our World in Data, CC BY 4.0",
                        chosen->cells[name], chosen->cells[when])};
}

void require_known_carbon(std::string_view carbon) {
    std::ignore = grid_intensity(carbon, std::numeric_limits<int>::max());
}

}  // namespace berth
