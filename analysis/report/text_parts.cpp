#include "analysis/report/text_parts.hpp"

#include <fmt/format.h>

#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"

namespace berth::analysis {

std::string carbon_in_context(double co2_kg, const std::optional<CarbonScore>& score) {
    if (std::isnan(co2_kg)) return "The CO2e is not known.\n";
    TextTable table({">" + mass(co2_kg) + " CO2e is", ""});
    for (const Yardstick& yardstick : yardsticks) {
        table.add({multiple(co2_kg, yardstick), std::string(yardstick.name)});
    }
    const bool says_more = score && (score->is_sci || score->per != "run");
    return table.render() + (says_more ? describe(*score) + "\n" : "");
}

std::string assumptions_table(const std::vector<Assumption>& assumptions) {
    TextTable table({"Assumptions", ""});
    std::string_view previous;
    for (const auto& [subject, text] : assumptions) {
        table.add({std::exchange(previous, subject) == subject ? "" : "  " + subject, text});
    }
    return table.render();
}

}  // namespace berth::analysis
