#include "base/suggest.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"

namespace berth::inline base {
namespace {

constexpr std::size_t longest_compared = 100;
constexpr std::size_t longest_quoted = 200;
constexpr std::size_t most_listed = 30;
constexpr std::size_t longest_listed = 60;

/// A limit on the pairs of letters that are compared. Among very many long names, the later ones go
/// unsuggested.
constexpr std::size_t most_compared = 20'000'000;

/// The fewest insertions, deletions, replacements and swaps of neighbours that turn `from` into
/// `to`.
std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> two_back(to.size() + 1);
    std::vector<std::size_t> previous(to.size() + 1);
    std::vector<std::size_t> row(to.size() + 1);
    for (std::size_t i = 0; i <= from.size(); ++i) {
        two_back.swap(previous);
        previous.swap(row);
        for (std::size_t j = 0; j <= to.size(); ++j) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            const std::size_t replaced = previous[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
            row[j] = std::min(replaced, std::min(previous[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
                row[j] = std::min(row[j], two_back[j - 2] + 1);
            }
        }
    }
    return row.back();
}

}  // namespace

std::string suggest(std::string_view word, const Words& known) {
    const std::string typed = lower_case(word.substr(0, longest_compared));
    std::string_view nearest;
    std::size_t least = std::max<std::size_t>(1, (typed.size() + 1) / 3) + 1;
    std::size_t compared = 0;
    for (const std::string_view candidate : known) {
        const std::string other = lower_case(candidate.substr(0, longest_compared));
        compared += (typed.size() + 1) * (other.size() + 1);
        if (compared > most_compared) break;
        const std::size_t distance = edit_distance(typed, other);
        if (distance < least) {
            least = distance;
            nearest = candidate;
        }
    }
    if (!nearest.empty()) return fmt::format("did you mean {}?", in_quotes(nearest));
    std::vector<std::string> listed;
    for (const std::string_view name :
         std::span(known).first(std::min(known.size(), most_listed))) {
        listed.push_back(on_one_line(name.substr(0, longest_listed)) +
                         (name.size() > longest_listed ? "..." : ""));
    }
    return fmt::format("use one of {}{}", fmt::join(listed, ", "),
                       known.size() > most_listed ? ", ..." : "");
}

bool is_one_slip_from(std::string_view word, std::string_view known) {
    return word.size() <= known.size() + 1 && edit_distance(word, known) == 1;
}

std::string in_quotes(std::string_view text) {
    return fmt::format("\"{}{}\"", on_one_line(text.substr(0, longest_quoted)),
                       text.size() > longest_quoted ? "..." : "");
}

}  // namespace berth::inline base
