#include "analysis/pricing/heading_zone.hpp"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "analysis/pricing/heading_unit.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// Whether the heading names one offset and no other, unlike "Local time (GMT/BST)" or "UTC+1/+2".
bool names_one_offset(std::string_view heading) {
    const std::string plain = plain_heading(heading);
    const std::size_t name = std::min(plain.find("utc"), plain.find("gmt"));
    if (name == std::string::npos || mentions(plain, "bst|dst|cest|summer|daylight")) return false;
    // A second heading, that of the time of day, may follow a semicolon.
    const std::string_view rest =
        std::string_view(plain).substr(name, plain.find(';', name) - name);
    const std::size_t digits = rest.find_first_of("0123456789");
    if (digits == std::string_view::npos) return !mentions(plain, "local");
    const std::size_t end = rest.find_first_not_of("0123456789:", digits);
    return rest.find_first_of("0123456789", end) == std::string_view::npos;
}

/// The zone that `words` give as an offset, or by a name such as Europe/Berlin. "CET" may or may
/// not mean summer time too.
std::optional<TimeZone> zone_named_in(std::string_view words) {
    static const auto regions =
        split("Africa America Antarctica Asia Atlantic Australia Europe Indian Pacific US");
    for (const std::string_view word : split(words, " \t()[],;:.\"")) {
        const std::size_t slash = word.find('/');
        if (slash != std::string_view::npos && is_listed(word.substr(0, slash), regions)) {
            return TimeZone(std::string(word));
        }
    }
    return names_one_offset(words) ? zone_in_heading(words) : std::nullopt;
}

}  // namespace

std::optional<TimeZone> zone_in_heading(std::string_view heading) {
    const std::string plain = absl::StrReplaceAll(plain_heading(heading), {{" ", ""}, {"−", "-"}});
    const std::size_t name = std::min(plain.find("utc"), plain.find("gmt"));
    if (name == std::string::npos) return std::nullopt;
    std::string offset = plain.substr(name + 3);
    offset = offset.substr(0, offset.find_first_not_of("+-0123456789:"));
    if (offset.size() < 2) return TimeZone();
    if (offset.size() == 2 || offset[2] == ':') offset.insert(1, "0");
    return TimeZone(offset.size() == 3 ? offset + ":00" : offset);
}

std::optional<TimeZone> stated_zone(const Table& table, std::string_view text,
                                    std::string_view heading) {
    if (auto zone = zone_named_in(heading)) return zone;
    if (const auto column = find_zone_column(table)) {
        const std::string& first = table.rows().front().cells[*column];
        const auto is_alike = [&](const Table::Row& row) { return row.cells[*column] == first; };
        return std::ranges::all_of(table.rows(), is_alike) ? zone_named_in(first) : std::nullopt;
    }
    for (std::size_t line = 1; line < table.header().line && !mentions(heading, "local"); ++line) {
        const std::string_view title = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(text.size(), title.size() + 1));
        // Other titles may only say when the file was made.
        if (mentions(title, "times |time zone|timezone")) return zone_named_in(title);
    }
    return std::nullopt;
}

}  // namespace berth::analysis
