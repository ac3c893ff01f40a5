// Dates and times in users' files and options. This machine's own time zone plays no part.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policies/core/time.hpp"

namespace berth::inline base {

/// What a clock showed, as seconds since its own 1970, and how far it was ahead of UTC.
struct Timestamp {
    Seconds clock = 0;
    std::optional<Seconds> offset;
};

/// Reads ISO 8601, with a space for the "T" or slashes in the date if need be, or seconds or
/// milliseconds since the epoch. A date that does not start with its year is ambiguous, and so is
/// refused.
[[nodiscard]] std::optional<Timestamp> parse_timestamp(std::string_view text);

/// Seconds since midnight from "7:00" or "07:00:00".
[[nodiscard]] std::optional<Seconds> parse_time_of_day(std::string_view text);

/// `time` to the nearest second, as in "2024-07-07T16:00:00Z".
[[nodiscard]] std::string utc_text(Time time);

[[nodiscard]] int year_of(Time time);
[[nodiscard]] bool starts_a_month(Time time);
[[nodiscard]] Time months_after(Time start_of_a_month, int months);

class TimeZone {
public:
    /// The default zone is UTC.
    TimeZone() = default;

    /// `name` is an offset, such as "+01:00", or a name such as "Europe/Berlin". Throws InputError.
    explicit TimeZone(const std::string& name);

    /// The instants at which the zone's clocks showed `clock`: none if they skipped it, and two if
    /// they went back over it.
    [[nodiscard]] std::vector<Time> instants_of(Seconds clock) const;

    /// An interval in which the clocks are not changed.
    struct Era {
        Interval interval;
        Seconds offset = 0;
    };
    [[nodiscard]] const std::vector<Era>& eras() const { return eras_; }

private:
    std::vector<Era> eras_{{{-never, never}, 0}};
};

/// A timestamp with no offset is in `zone`. Throws InputError, whose message starts with `text` in
/// quotes.
[[nodiscard]] Time instant_of(std::string_view text, const TimeZone& zone);

}  // namespace berth::inline base
