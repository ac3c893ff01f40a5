#include "base/input/timestamps.hpp"

#include <chrono>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::inline base {
namespace {

namespace chrono = std::chrono;

/// As seconds these are 1973 and 5138, so a larger number counts milliseconds.
constexpr double least_epoch_time = 1e8;
constexpr double most_epoch_seconds = 1e11;

constexpr Time last_known_clock_change = 130 * seconds_per_year;

bool take(std::string_view& text, std::string_view any_of) {
    if (text.empty() || !is_among(text.front(), any_of)) return false;
    text.remove_prefix(1);
    return true;
}

std::optional<int> take_digits(std::string_view& text, std::size_t least, std::size_t most) {
    const std::string_view digits =
        text.substr(0, std::min(most, text.find_first_not_of("0123456789")));
    if (digits.size() < least) return std::nullopt;
    text.remove_prefix(digits.size());
    return static_cast<int>(to_integer(digits).value_or(0));
}

std::optional<Seconds> take_date(std::string_view& text) {
    const auto year = take_digits(text, 4, 4);
    const auto month = take(text, "-/") ? take_digits(text, 1, 2) : std::nullopt;
    const auto day = take(text, "-/") ? take_digits(text, 1, 2) : std::nullopt;
    if (!year || !month || !day) return std::nullopt;
    const auto date = chrono::year(*year) / *month / *day;
    if (!date.ok()) return std::nullopt;
    return static_cast<double>(chrono::sys_days(date).time_since_epoch().count()) * seconds_per_day;
}

std::optional<Seconds> take_clock(std::string_view& text) {
    const auto hours = take_digits(text, 1, 2);
    const auto minutes = take(text, ":") ? take_digits(text, 2, 2) : 0;
    const auto seconds = take(text, ":") ? take_digits(text, 2, 2) : 0;
    if (!hours || !minutes || !seconds || *minutes > 59 || *seconds > 59) return std::nullopt;
    Seconds sum = *hours * seconds_per_hour + *minutes * 60 + *seconds;
    if (take(text, ".,")) {
        for (double place = 0.1; const auto digit = take_digits(text, 1, 1); place /= 10) {
            sum += *digit * place;
        }
    }
    return sum <= seconds_per_day ? std::optional(sum) : std::nullopt;
}

std::optional<Seconds> parse_offset(std::string_view text) {
    const std::string lower = lower_case(text);
    if (lower == "z" || lower == "utc" || lower == "gmt") return 0;
    const double sign = text.starts_with('-') ? -1 : 1;
    const auto hours = take(text, "+-") ? take_digits(text, 2, 2) : std::nullopt;
    take(text, ":");
    const auto minutes = text.empty() ? 0 : take_digits(text, 2, 2);
    if (!hours || !minutes || !text.empty() || *hours > 14 || *minutes > 59) return std::nullopt;
    return sign * (*hours * seconds_per_hour + *minutes * 60);
}

chrono::year_month_day date_of(Time time) {
    return chrono::sys_days(chrono::days(std::llround(std::floor(time / seconds_per_day))));
}

/// The C library takes any other file for UTC.
bool is_zone_file(const std::filesystem::path& path) {
    std::error_code absent;
    std::string magic(4, ' ');
    return is_regular_file(path, absent) && std::ifstream(path).read(magic.data(), 4) &&
           magic == "TZif";
}

/// The C library reads the zone database only for the zone in TZ, and GCC's std::chrono has no
/// zones before version 13.
class BorrowedZone {
public:
    explicit BorrowedZone(const std::string& name) { use(":" + name); }
    BorrowedZone(const BorrowedZone&) = delete;
    BorrowedZone& operator=(const BorrowedZone&) = delete;
    ~BorrowedZone() { use(own_); }

    [[nodiscard]] static Seconds offset_at(Time time) {
        const auto moment = static_cast<std::time_t>(time);
        std::tm local{};
        return static_cast<Seconds>(localtime_r(&moment, &local)->tm_gmtoff);
    }

private:
    static void use(const std::optional<std::string>& zone) {
        std::ignore = zone ? setenv("TZ", zone->c_str(), 1) : unsetenv("TZ");
        tzset();
    }

    std::optional<std::string> own_ = lookup(current_environment(), "TZ");
};

}  // namespace

std::optional<Timestamp> parse_timestamp(std::string_view text) {
    text = trim(text);
    if (const auto number = to_double(text)) {
        const Time time = *number > most_epoch_seconds ? *number / 1000 : *number;
        if (time >= least_epoch_time && time <= most_epoch_seconds) return Timestamp{time, 0};
        return std::nullopt;
    }
    const auto date = take_date(text);
    const auto clock = take(text, "Tt ") ? take_clock(text) : 0;
    if (!date || !clock) return std::nullopt;
    const auto offset = parse_offset(trim(text));
    if (!offset && !text.empty()) return std::nullopt;
    return Timestamp{*date + *clock, offset};
}

std::optional<Seconds> parse_time_of_day(std::string_view text) {
    text = trim(text);
    const auto clock = is_among(':', text) ? take_clock(text) : std::nullopt;
    return text.empty() ? clock : std::nullopt;
}

std::string utc_text(Time time) {
    const Time whole = std::round(time);
    const chrono::year_month_day date = date_of(whole);
    const auto seconds =
        std::llround(whole - std::floor(whole / seconds_per_day) * seconds_per_day);
    return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                       static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                       seconds / 3600, seconds / 60 % 60, seconds % 60);
}

int year_of(Time time) {
    return static_cast<int>(date_of(time).year());
}

bool starts_a_month(Time time) {
    return std::fmod(time, seconds_per_day) == 0 && date_of(time).day() == chrono::day(1);
}

Time months_after(Time start_of_a_month, int months) {
    const chrono::sys_days later = date_of(start_of_a_month) + chrono::months(months);
    return static_cast<double>(later.time_since_epoch().count()) * seconds_per_day;
}

TimeZone::TimeZone(const std::string& name) {
    if (const auto offset = parse_offset(name)) {
        eras_.front().offset = *offset;
        return;
    }
    const std::filesystem::path database =
        lookup(current_environment(), "TZDIR").value_or("/usr/share/zoneinfo");
    if (is_among('.', name) || !is_zone_file(database / name)) {
        throw InputError(fmt::format(
            "{} is not a time zone in {}; give a name such as Europe/Berlin, or an offset such as "
            "+01:00",
            in_quotes(name), database.string()));
    }
    const BorrowedZone zone(name);
    eras_.front().offset = BorrowedZone::offset_at(0);
    // No zone changes its clocks and changes them back within a week.
    for (Time known = 0; known < last_known_clock_change;) {
        Time next = known + 7 * seconds_per_day;
        if (BorrowedZone::offset_at(next) != eras_.back().offset) {
            while (next - known > 1) {
                const Time middle = std::floor((known + next) / 2);
                (BorrowedZone::offset_at(middle) == eras_.back().offset ? known : next) = middle;
            }
            eras_.back().interval.end = next;
            eras_.push_back({{next, never}, BorrowedZone::offset_at(next)});
        }
        known = next;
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
