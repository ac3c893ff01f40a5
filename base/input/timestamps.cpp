#include "base/input/timestamps.hpp"

#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::inline base {
namespace {

/// As seconds these are 1973 and 5138, so a larger number counts milliseconds.
constexpr double least_epoch_time = 1e8;
constexpr double most_epoch_seconds = 1e11;

constexpr Time last_known_clock_change = 130 * seconds_per_year;

constexpr Seconds largest_offset = 15 * seconds_per_hour - 60;

/// The seconds since the epoch that all of `text` gives in `format`. Absent fields are the epoch's.
std::optional<Seconds> parse_as(const std::string& format, const std::string& text) {
    absl::Time time;
    if (!absl::ParseTime(format, text, &time, nullptr) || time == absl::InfiniteFuture() ||
        time == absl::InfinitePast()) {
        return std::nullopt;
    }
    return static_cast<Seconds>(absl::ToUnixSeconds(time));
}

/// Removes the start of `text`, up to `end`, and returns it.
std::string take_until(std::string_view& text, std::size_t end) {
    std::string taken(text.substr(0, end));
    text.remove_prefix(taken.size());
    return taken;
}

/// Removes a date such as "2024-03-28" or "2024/3/28" from the start of `text`.
std::optional<Seconds> take_date(std::string_view& text) {
    constexpr std::string_view digits = "0123456789";
    if (text.find_first_not_of(digits) != 4) return std::nullopt;
    std::string date =
        take_until(text, text.find_first_not_of(digits, text.find_first_of("-/", 5) + 1));
    std::ranges::replace(date, '/', '-');
    return parse_as("%Y-%m-%d", date);
}

/// Removes a time of day such as "7", "7:00", "7.30", "07:00:00,5" or "24:00" from the start of
/// `text`.
std::optional<Seconds> take_clock(std::string_view& text) {
    std::string clock = take_until(text, text.find_first_not_of("0123456789:"));
    Seconds extra = 0;
    if (text.starts_with('.') || text.starts_with(',')) {
        const std::string fraction = take_until(text, text.find_first_not_of("0123456789", 1));
        const auto colons = static_cast<double>(std::ranges::count(clock, ':'));
        if (colons == 0 && fraction.size() == 3 && fraction.front() == '.') {
            clock += ":" + fraction.substr(1);
        } else {
            // As in ISO 8601, it is a fraction of the last field.
            extra = to_double("0." + fraction.substr(1)).value_or(0) * std::pow(60, 2 - colons);
        }
    }
    // Abseil has no hour 24, and would take "7:5" for five past seven.
    if (clock.starts_with("24")) {
        clock.replace(0, 2, "00");
        extra += seconds_per_day;
    }
    const std::size_t after_hour = clock.size() - std::min(clock.size(), clock.find(':'));
    if (after_hour % 3 != 0) return std::nullopt;
    const auto whole = parse_as(std::string("%H:%M:%S").substr(0, 2 + after_hour), clock);
    if (!whole || *whole + extra > seconds_per_day) return std::nullopt;
    return *whole + extra;
}

std::optional<Seconds> parse_offset(std::string_view text) {
    static const Words names_of_utc = split("z utc gmt");
    if (is_listed(lower_case(text), names_of_utc)) return 0;
    if (text.size() == 4 && text.ends_with(':')) text.remove_suffix(1);  // as in "UTC+01: time"
    // The epoch's midnight, at a place that is ahead of UTC, comes that much before the epoch.
    const auto midnight = parse_as("%Ez", std::string(text));
    if (!midnight || std::abs(*midnight) > largest_offset) return std::nullopt;
    return -*midnight;
}

absl::Time whole_second_of(Time time) {
    return absl::FromUnixSeconds(std::llround(std::floor(time)));
}

absl::CivilMonth month_of(Time time) {
    return absl::ToCivilMonth(whole_second_of(time), absl::UTCTimeZone());
}

Time start_of(absl::CivilSecond clock) {
    return static_cast<Time>(clock - absl::CivilSecond());
}

absl::TimeZone load_zone(const std::string& name) {
    const std::filesystem::path database =
        lookup(current_environment(), "TZDIR").value_or("/usr/share/zoneinfo");
    std::error_code absent;
    // The zones under right/ are the same ones with leap seconds, which no time here counts.
    const std::filesystem::path file =
        absolute(database / name.substr(name.starts_with("right/") ? 6 : 0), absent);
    absl::TimeZone zone;
    // Abseil would wait for ever on a named pipe.
    if (is_among('.', name) || !is_regular_file(file, absent) ||
        !absl::LoadTimeZone(file.string(), &zone)) {
        throw InputError(fmt::format(
            "{} is not a time zone in {}; give a name such as Europe/Berlin, or an offset such as "
            "+01:00",
            in_quotes(name), database.string()));
    }
    return zone;
}

}  // namespace

std::optional<Timestamp> parse_timestamp(std::string_view text) {
    text = trim(text);
    if (const auto number = to_double(text)) {
        const Time time = *number > most_epoch_seconds ? *number / 1000 : *number;
        if (time >= least_epoch_time && time <= most_epoch_seconds) return Timestamp{time, 0};
        return std::nullopt;
    }
    const auto date = take_date(text);
    if (!date) return std::nullopt;
    const bool has_clock = !text.empty() && is_among(text.front(), "Tt ");
    text.remove_prefix(has_clock ? 1 : 0);
    const auto clock = has_clock ? take_clock(text) : 0;
    if (!clock) return std::nullopt;
    if (text.empty()) return Timestamp{*date + *clock, std::nullopt};
    const auto offset = parse_offset(trim(text));
    return offset ? std::optional(Timestamp{*date + *clock, offset}) : std::nullopt;
}

std::optional<Seconds> parse_time_of_day(std::string_view text) {
    text = trim(text);
    const auto clock = is_among(':', text) ? take_clock(text) : std::nullopt;
    return text.empty() ? clock : std::nullopt;
}

std::string utc_text(Time time) {
    return absl::FormatTime("%E4Y-%m-%dT%H:%M:%SZ", whole_second_of(std::round(time)),
                            absl::UTCTimeZone());
}

int year_of(Time time) {
    return static_cast<int>(month_of(time).year());
}

bool starts_a_month(Time time) {
    return start_of(month_of(time)) == time;
}

Time months_after(Time start_of_a_month, int months) {
    return start_of(month_of(start_of_a_month) + months);
}

TimeZone::TimeZone(const std::string& name) {
    if (const auto offset = parse_offset(name)) {
        eras_.front().offset = *offset;
        return;
    }
    const absl::TimeZone zone = load_zone(name);
    eras_.front().offset = zone.At(absl::UnixEpoch()).offset;
    absl::TimeZone::CivilTransition change;
    for (Time time = 0; zone.NextTransition(whole_second_of(time), &change);) {
        time = start_of(change.from) - eras_.back().offset;
        if (time > last_known_clock_change) break;
        const Seconds offset = start_of(change.to) - time;
        if (offset == eras_.back().offset) continue;  // only the zone's abbreviation changed
        eras_.back().interval.end = time;
        eras_.push_back({{time, never}, offset});
    }
}

std::vector<Time> TimeZone::instants_of(Seconds clock) const {
    std::vector<Time> instants;
    for (const auto& [interval, offset] : eras_) {
        const Time time = clock - offset;
        if (time >= interval.start && time < interval.end) instants.push_back(time);
    }
    return instants;
}

Time instant_of(std::string_view text, const TimeZone& zone) {
    const auto stamp = parse_timestamp(text);
    if (!stamp) {
        throw InputError(fmt::format(
            "{}, which is ambiguous or is no date; write it year first, as 2024-03-28T14:00Z or "
            "2024-03-28T15:00+01:00",
            in_quotes(text)));
    }
    if (stamp->offset) return stamp->clock - *stamp->offset;
    const std::vector<Time> instants = zone.instants_of(stamp->clock);
    if (instants.size() == 1) return instants.front();
    throw InputError(fmt::format(
        "{}, which {} when the clocks changed; add its offset from UTC", in_quotes(text),
        instants.empty() ? "was skipped" : "is ambiguous, as it came twice"));
}

}  // namespace berth::inline base
