#include "base/input/quantities.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <string>

#include "base/text.hpp"
#include "policies/accounting/footprint.hpp"

namespace berth::inline base {
namespace {

constexpr Seconds minute = 60;
constexpr Seconds hour = 60 * minute;
constexpr Seconds day = 24 * hour;

struct Unit {
    std::string_view spellings;
    double size;
};

std::optional<double> size_of(std::string_view word, std::initializer_list<Unit> units) {
    for (const Unit& unit : units) {
        if (is_listed(word, unit.spellings)) return unit.size;
    }
    return std::nullopt;
}

/// Removes a number that is finite and not negative from the front of `text`.
std::optional<double> take_amount(std::string_view& text) {
    text = trim(text);
    double amount = 0;
    const auto [end, error] =
        std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), amount);
    if (error != std::errc{} || !std::isfinite(amount) || std::signbit(amount)) return std::nullopt;
    text = trim(text.substr(static_cast<std::size_t>(end - text.data())));
    return amount;
}

std::string_view take_letters(std::string_view& text) {
    const auto* const end =
        std::ranges::find_if(text, [](unsigned char letter) { return std::isalpha(letter) == 0; });
    const std::string_view letters(text.begin(), end);
    text.remove_prefix(letters.size());
    return letters;
}

std::optional<Seconds> parse_clock(std::string_view text) {
    const std::string_view separators = is_among('-', text) ? "-::" : "::";
    const std::array sizes{day, hour, minute};
    Seconds sum = 0;
    for (std::size_t i = 0; i < separators.size(); ++i) {
        const auto amount = take_amount(text);
        if (!amount || !text.starts_with(separators[i])) return std::nullopt;
        text.remove_prefix(1);
        sum += *amount * sizes.at(sizes.size() - separators.size() + i);
    }
    const auto seconds = take_amount(text);
    return seconds && text.empty() ? std::optional(sum + *seconds) : std::nullopt;
}

}  // namespace

std::optional<Seconds> parse_duration(std::string_view text) {
    if (is_among(':', text)) return parse_clock(text);
    const std::string lower = lower_case(text);
    std::string_view rest = lower;
    Seconds sum = 0;
    for (bool is_first = true; is_first || !rest.empty(); is_first = false) {
        const auto amount = take_amount(rest);
        if (amount && is_first && rest.empty()) return amount;
        const auto size = size_of(take_letters(rest), {{"ms", 1e-3},
                                                       {"s sec secs second seconds", 1},
                                                       {"m min mins minute minutes", minute},
                                                       {"h hr hrs hour hours", hour},
                                                       {"d day days", day}});
        if (!amount || !size) return std::nullopt;
        sum += *amount * *size;
    }
    return sum;
}

std::optional<std::uint64_t> parse_bytes(std::string_view text) {
    const auto amount = take_amount(text);
    const auto size = size_of(lower_case(text), {{"b", 1},
                                                 {"k kb", 1e3},
                                                 {"m mb", 1e6},
                                                 {"g gb", 1e9},
                                                 {"t tb", 1e12},
                                                 {"ki kib", 0x1p10},
                                                 {"mi mib", 0x1p20},
                                                 {"gi gib", 0x1p30},
                                                 {"ti tib", 0x1p40}});
    if (!amount || !size || *amount * *size >= 0x1p63) return std::nullopt;
    return static_cast<std::uint64_t>(*amount * *size);
}

std::optional<Allowance> parse_allowance(std::string_view text) {
    const bool has_sign = text.starts_with('$');
    text.remove_prefix(has_sign ? 1 : 0);
    const auto amount = take_amount(text);
    if (!amount || *amount == 0 || (has_sign && !text.empty())) return std::nullopt;
    const std::string unit = has_sign ? "usd" : lower_case(text);
    if (unit == "usd") return Allowance{Currency::electricity_usd, *amount};
    if (unit == "cloud-usd") return Allowance{Currency::cloud_usd, *amount};
    if (const auto kwh = size_of(unit, {{"wh", 1e-3}, {"kwh", 1}, {"mwh", 1e3}})) {
        return Allowance{Currency::kwh, *amount * *kwh};
    }
    const auto kg = size_of(trim(std::string_view(unit).substr(0, unit.find("co2"))),
                            {{"g", 1e-3}, {"kg", 1}, {"t", 1e3}, {"lb", grams_per_pound / 1000}});
    return kg ? std::optional(Allowance{Currency::co2_kg, *amount * *kg}) : std::nullopt;
}

std::optional<double> parse_carbon_intensity(std::string_view text) {
    const auto amount = take_amount(text);
    if (!amount || text.empty()) return amount;
    std::string unit = lower_case(text);
    std::erase(unit, ' ');
    const std::vector<std::string_view> parts = split(unit, "/");
    if (parts.size() != 2) return std::nullopt;
    const auto grams = size_of(parts[0].substr(0, parts[0].find("co")),
                               {{"g", 1}, {"kg", 1e3}, {"t", 1e6}, {"lb lbs", grams_per_pound}});
    const auto kwh = size_of(parts[1], {{"kwh", 1}, {"mwh", 1e3}});
    if (!grams || !kwh) return std::nullopt;
    return *amount * *grams / *kwh;
}

}  // namespace berth::inline base
