#include "launcher/input/suggest.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/base/text.hpp"

namespace berth {
namespace {

constexpr std::size_t longest_compared = 100;
constexpr std::size_t longest_quoted = 200;
constexpr std::size_t most_listed = 30;

/// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector table(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
    for (std::size_t i = 0; i <= from.size(); ++i) {
        for (std::size_t j = 0; j <= to.size(); ++j) {
            if (i == 0 || j == 0) {
                table[i][j] = i + j;
                continue;
            }
            const std::size_t replaced = table[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
            table[i][j] = std::min({replaced, table[i - 1][j] + 1, table[i][j - 1] + 1});
            if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
                table[i][j] = std::min(table[i][j], table[i - 2][j - 2] + 1);
            }
        }
    }
    return table.back().back();
}

}  // namespace

std::string suggest(std::string_view word, const Words& known) {
    const std::string typed = lower_case(word.substr(0, longest_compared));
    std::string_view nearest;
    std::size_t least = std::max<std::size_t>(1, (typed.size() + 1) / 3) + 1;
    for (const std::string_view candidate : known) {
        const std::size_t distance =
            edit_distance(typed, lower_case(candidate.substr(0, longest_compared)));
        if (distance < least) {
            least = distance;
            nearest = candidate;
        }
    }
    if (!nearest.empty()) return fmt::format("did you mean {}?", in_quotes(nearest));
    const auto listed = std::span(known).first(std::min(known.size(), most_listed));
    return fmt::format("use one of {}{}", fmt::join(listed, ", "),
                       known.size() > most_listed ? ", ..." : "");
}

bool is_one_slip_from(std::string_view word, std::string_view known) {
    return edit_distance(word.substr(0, longest_compared), known) == 1;
}

std::string in_quotes(std::string_view text) {
    return fmt::format("\"{}{}\"", on_one_line(text.substr(0, longest_quoted)),
                       text.size() > longest_quoted ? "..." : "");
}

}  // namespace berth
