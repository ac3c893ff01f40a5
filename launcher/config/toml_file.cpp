#include "launcher/config/toml_file.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/input/quantities.hpp"
#include "base/text.hpp"
#include "launcher/config/toml_limits.hpp"

namespace berth::launcher {
namespace {

std::string_view remedy_for(std::string_view parse_error) {
    const auto mentions = [&](std::string_view words) {
        return parse_error.find(words) != std::string_view::npos;
    };
    if (mentions("escape sequence")) return "put text that has backslashes in 'single quotes'";
    if (mentions("redefine")) return "give each key once, and start each job with [[job]]";
    return "text needs straight quotes, as in name = \"train\", and lists and tables their closing "
           "brackets";
}

}  // namespace

TomlFile::TomlFile(std::string name, std::string_view text) : name_(std::move(name)) {
    require_toml_within_limits(name_, text);
    try {
        root_ = toml::parse(text);
    } catch (const toml::parse_error& error) {
        Where{name_, error.source().begin.line}.reject(
            fmt::format("not valid TOML ({}); {}", printable(error.description()),
                        remedy_for(error.description())));
    }
    characters_ = ascii_only(text);
    for (std::size_t i = 0; i < characters_.size(); ++i) {
        if (characters_[i] == '\n') line_starts_.push_back(i + 1);
    }
}

std::string TomlFile::unquoted_at(toml::source_position start) const {
    const std::string_view rest =
        std::string_view(characters_).substr(line_starts_.at(start.line - 1) + start.column - 1);
    return std::string(trim(rest.substr(0, rest.find_first_of(",]}#\n"))));
}

std::string toml_string(std::string_view text) {
    std::ostringstream quoted;
    quoted << toml::toml_formatter(toml::value<std::string>(valid_utf8(text)),
                                   toml::format_flags::allow_unicode_strings);
    return std::move(quoted).str();
}

Where Setting::where() const {
    return {file_->name_, node_->source().begin.line};
}

void Setting::reject(std::string_view problem) const {
    where().reject(fmt::format("{} {}", printable(key()), problem));
}

std::string Setting::text() const {
    const auto* text = node_->as_string();
    if (text == nullptr) reject("must be text, in quotes");
    if (is_among('\0', text->get())) {
        reject("holds a zero byte, which no program can be given; remove it");
    }
    return text->get();
}

bool Setting::flag() const {
    const auto* flag = node_->as_boolean();
    if (flag == nullptr) reject("must be true or false, without quotes");
    return flag->get();
}

int Setting::whole_number(int least) const {
    constexpr int most = std::numeric_limits<int>::max();
    const auto number = node_->is_number() ? node_->value<std::int64_t>() : std::nullopt;
    if (!number) reject("must be a whole number, without quotes");
    if (*number < least) reject(fmt::format("is {}, but must be {} or more", *number, least));
    if (*number > most) reject(fmt::format("is {}, but must be {} or less", *number, most));
    return static_cast<int>(*number);
}

double Setting::number(double least) const {
    const auto number = node_->value<double>();
    if (!number || !std::isfinite(*number)) reject("must be a number, without quotes");
    if (*number < least) reject(fmt::format("is {}, but must be {} or more", *number, least));
    return *number;
}

Seconds Setting::duration() const {
    if (const auto* clock = node_->as_time()) {
        return (clock->get().hour * 60.0 + clock->get().minute) * 60 + clock->get().second;
    }
    const std::string typed = word();
    const auto seconds = parse_duration(typed);
    if (!seconds) {
        reject(fmt::format(
            R"(is {}, which is not a duration; write it as 90 (seconds), "15m", "1h30m" or "1-12:00:00")",
            in_quotes(typed)));
    }
    if (*seconds > longest_time) {
        reject(fmt::format("is {}, but must be {:.0f} s or less", in_quotes(typed), longest_time));
    }
    return *seconds;
}

Seconds Setting::positive_duration() const {
    const Seconds seconds = duration();
    if (seconds == 0) reject("must be more than 0; leave it out for none");
    return seconds;
}

std::optional<Time> Setting::instant(const std::optional<TimeZone>& zone) const {
    std::ostringstream typed;
    if (const auto* moment = node_->as_date_time()) typed << moment->get();
    if (const auto* day = node_->as_date()) typed << day->get();
    if (node_->is_string()) typed << text();
    const auto stamp = to_double(typed.str()) ? std::nullopt : parse_timestamp(typed.str());
    if (!stamp) return std::nullopt;
    if (!stamp->offset && !zone) {
        reject(
            "has no offset from UTC, and so is ambiguous; write it as 2026-01-31T09:00:00+01:00, "
            "or give [site] a time_zone");
    }
    try {
        return instant_of(typed.str(), zone.value_or(TimeZone()));
    } catch (const InputError& error) {
        reject(fmt::format("is {}", error.what()));
    }
}

std::uint64_t Setting::bytes() const {
    const auto bytes = parse_bytes(word());
    if (!bytes) {
        reject(
            fmt::format(R"(is {}, which is not a size with a unit; write it as "40GB" or "512MiB")",
                        in_quotes(word())));
    }
    return *bytes;
}

std::string Setting::one_of(const Words& choices) const {
    std::string choice = lower_case(trim(text()));
    if (!is_listed(choice, choices)) {
        reject(fmt::format("cannot be {}; {}", in_quotes(text()), suggest(choice, choices)));
    }
    return choice;
}

std::string Setting::word() const {
    if (const auto* whole = node_->as_integer()) return std::to_string(whole->get());
    std::string typed = as_typed();
    if (node_->is_floating_point()) std::erase(typed, '_');
    return typed;
}

std::string Setting::as_typed() const {
    if (is_text()) return text();
    if (is_list() || is_table()) {
        reject("must hold text, a number, true or false; put any other value in quotes");
    }
    return file_->unquoted_at(node_->source().begin);
}

std::string Setting::as_toml() const {  // NOLINT(misc-no-recursion): the depth has a limit
    if (!is_list() && !is_table()) return is_text() ? toml_string(text()) : as_typed();
    std::string parts;
    for (const Setting& part : is_table() ? entries() : items()) {
        parts += (parts.empty() ? "" : ", ") + (is_table() ? toml_string(part.key()) + " = " : "") +
                 part.as_toml();
    }
    return is_table() ? "{ " + parts + " }" : "[" + parts + "]";
}

Setting::Extent Setting::extent() const {  // NOLINT(misc-no-recursion): the depth has a limit
    if (const auto* text = node_->as_string()) {
        return {1 + static_cast<double>(std::ranges::count(text->get(), '{')),
                static_cast<double>(text->get().size())};
    }
    if (!is_list() && !is_table()) return {1, 0};
    Extent sum;
    for (const Setting& part : is_table() ? entries() : items()) {
        const auto [values, bytes] = part.extent();
        sum.values += std::max(values, 1.0);
        sum.bytes += bytes + (is_table() ? static_cast<double>(part.key().size()) : 1);
    }
    return sum;
}

std::vector<Setting> Setting::items() const {
    if (!is_list()) return {*this};
    std::vector<Setting> items;
    items.reserve(node_->as_array()->size());
    for (const toml::node& item : *node_->as_array()) items.emplace_back(*this).node_ = &item;
    return items;
}

const toml::table& Setting::table() const {
    if (!is_table()) reject("must be a table, as in { key = value }");
    return *node_->as_table();
}

std::vector<Setting> Setting::entries() const {
    std::vector<Setting> entries;
    entries.reserve(table().size());
    for (const auto& [key, node] : table()) entries.emplace_back(*file_, key.str(), node);
    std::ranges::sort(entries, &Setting::stands_before);
    return entries;
}

std::optional<Setting> Setting::find(std::string_view key) const {
    const toml::node* node = table().get(key);
    if (node == nullptr) return std::nullopt;
    return Setting(*file_, key, *node);
}

void Setting::allow_only(const Words& keys, std::string_view place) const {
    for (const Setting& entry : entries()) {
        if (is_listed(entry.key(), keys)) continue;
        entry.where().reject(fmt::format("unknown key {} in {}; {}", in_quotes(entry.key()), place,
                                         suggest(entry.key(), keys)));
    }
}

}  // namespace berth::launcher
