#include "analysis/pricing/heading_unit.hpp"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "base/text.hpp"
#include "policies/accounting/footprint.hpp"

namespace berth::analysis {
namespace {

constexpr std::string_view word_breaks = " \t\n_-/()[]{},.:;\"'";

using Sizes = std::map<std::string_view, double>;

const Sizes& sizes_of(Quantity quantity) {
    static const Sizes grams{{"g", 1},
                             {"grams", 1},
                             {"kg", 1e3},
                             {"t", 1e6},
                             {"tonnes", 1e6},
                             {"lb", grams_per_pound},
                             {"lbs", grams_per_pound}};
    static const Sizes dollars{{"usd", 1},     {"$", 1},        {"us$", 1},
                               {"dollars", 1}, {"cents", 0.01}, {"¢", 0.01}};
    return quantity == Quantity::intensity ? grams : dollars;
}

/// The words of a heading without "per", and without the "CO2e" that may stand between a mass and
/// the slash.
std::vector<std::string_view> words_of(std::string_view heading) {
    std::vector<std::string_view> words;
    for (std::string_view word : split(heading, word_breaks)) {
        word = word.substr(0, word.find("co2"));
        if (!word.empty() && word != "per" && word != "eq") words.push_back(word);
    }
    return words;
}

bool is_another_currency(std::string_view word) {
    static const auto currencies = split("eur euro euros gbp chf cad aud nzd pence € £");
    return is_listed(word, currencies);
}

bool hints_at_a_unit(std::string_view heading, Quantity quantity) {
    static const auto units =
        split("% percent wh gwh mj gj kw mw lmp moer");  // the last two go by the MWh
    static const auto bases = split("direct lca life actual forecast average marginal");
    const std::size_t bracket = heading.find_first_of("([");
    const auto inside = words_of(heading.substr(std::min(bracket, heading.size())));
    if (!inside.empty() && !is_listed(inside.front(), bases) &&
        !sizes_of(quantity).contains(inside.front())) {
        return true;
    }
    return is_among('/', heading) || heading.find("_per_") != std::string_view::npos ||
           std::ranges::any_of(words_of(heading), [&](std::string_view word) {
               const auto size = sizes_of(quantity).find(word);
               return is_listed(word, units) ||
                      (size != sizes_of(quantity).end() && size->second != 1);
           });
}

}  // namespace

std::string plain_heading(std::string_view heading) {
    // A file that was saved in a Windows code page has "?" for the subscript.
    return absl::StrReplaceAll(lower_case(heading), {{"₂", "2"}, {"co?", "co2"}});
}

bool mentions(std::string_view heading, std::string_view alternatives) {
    const std::string plain = plain_heading(heading);
    return std::ranges::any_of(split(alternatives, "|"), [&](std::string_view part) {
        return plain.find(part) != std::string::npos;
    });
}

std::string with_unit_symbols(std::string_view heading, Quantity quantity) {
    static const std::map<std::string_view, std::string_view> symbols{
        {"kilowatt", "kw"}, {"megawatt", "mw"}, {"kilowatthour", "kwh"}, {"megawatthour", "mwh"},
        {"hour", "h"},      {"gram", "g"},      {"kilogram", "kg"},      {"tonne", "t"},
        {"pound", "lb"},    {"dollar", "usd"},  {"cent", "cents"},       {"of", ""}};
    const std::string plain = plain_heading(heading);
    std::string text;
    std::size_t copied = 0;
    for (const std::string_view word : split(plain, word_breaks)) {
        const auto symbol =
            symbols.find(word.substr(0, word.size() - (word.ends_with('s') ? 1 : 0)));
        if (symbol == symbols.end()) continue;
        const auto start = static_cast<std::size_t>(word.data() - plain.data());
        const bool ends_energy = start == copied + 1 && text.ends_with('w');
        if (symbol->first == "hour" && !ends_energy) continue;
        if (symbol->first != "hour") text.append(plain, copied, start - copied);
        text += symbol->first == "pound" && quantity == Quantity::price ? "gbp" : symbol->second;
        copied = start + word.size();
    }
    return text.append(plain, copied);
}

std::optional<HeadingUnit> unit_in_heading(std::string_view heading, Quantity quantity) {
    const std::string plain = plain_heading(heading);
    const std::vector<std::string_view> words = words_of(plain);
    if (std::ranges::any_of(words, is_another_currency)) return std::nullopt;
    for (std::size_t i = 1; i < words.size(); ++i) {
        if (words[i] != "kwh" && words[i] != "mwh") continue;
        const bool is_plain_price = words[i - 1] == "price";
        const auto size = sizes_of(quantity).find(is_plain_price ? "usd" : words[i - 1]);
        if (size == sizes_of(quantity).end()) return std::nullopt;
        return HeadingUnit{size->second / (words[i] == "mwh" ? 1000 : 1), true};
    }
    if (hints_at_a_unit(plain, quantity)) return std::nullopt;
    return HeadingUnit{};
}

bool names_something_else(std::string_view heading, Quantity quantity) {
    static const auto currencies =
        split("sek nok dkk pln czk huf jpy yen cny rmb yuan inr krw brl mxn zar sgd hkd ¥ ₹");
    static const auto not_masses = split("damage price cost usd dollars percentage share");
    const std::string plain = plain_heading(heading);
    return std::ranges::any_of(words_of(plain), [&](std::string_view word) {
        if (is_another_currency(word) || is_listed(word, currencies)) return true;
        if (quantity == Quantity::price) {
            return word.ends_with('$') && !sizes_of(quantity).contains(word);
        }
        return is_among('$', word) || is_listed(word, not_masses);
    });
}

std::optional<WrittenPrice> parse_price(std::string_view text) {
    text = trim(text);
    const std::string sign = text.starts_with('$') ? "$" : "";
    text.remove_prefix(sign.size());
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789+-.eE"));
    const std::optional<double> amount = to_double(digits);
    if (!amount || !std::isfinite(*amount)) return std::nullopt;
    if (digits == text) return WrittenPrice{*amount};
    const std::string words = plain_heading(sign + std::string(text.substr(digits.size())));
    const auto unit = unit_in_heading(words, Quantity::price);
    if (!unit || !unit->is_stated || words_of(words).size() != 2 || is_among(',', words)) {
        return std::nullopt;
    }
    return WrittenPrice{*amount * unit->size, true};
}

}  // namespace berth::analysis
