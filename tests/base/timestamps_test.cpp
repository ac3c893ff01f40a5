#include "base/input/timestamps.hpp"

#include <tuple>

#include <gmock/gmock.h>

#include "tests/support/files.hpp"

namespace berth {
namespace {

using namespace berth::testing;

using ::testing::HasSubstr;

std::string in_utc(std::string_view text, const std::string& zone = "UTC") {
    return utc_text(instant_of(text, TimeZone(zone)));
}

TEST(Timestamp, IsReadInEachFormThatStartsWithTheYear) {
    for (const char* text :
         {"2024-03-08T07:00:00Z", "2024-03-08t07z", " 2024/3/8 7:00 ", "2024-03-08 07:00 UTC",
          "2024-03-08 07:00:00.000gmt", "2024-03-08 07.00", "2024-03-08T08:00+01:00",
          "2024-03-08T12:30 +0530", "2024-03-08T02-05", "2024-03-08-07:00",
          "2024-03-07T24:00-07:00", "1709881200", "1709881200000"}) {
        EXPECT_EQ(instant_of(text, {}), 1709881200) << text;
    }
    EXPECT_EQ(instant_of("2024-03-08T07:00:00,25Z", {}), 1709881200.25);
}

TEST(Timestamp, MayHaveAPointBeforeItsMinutesOrAFractionOfItsLastField) {
    EXPECT_EQ(in_utc("2024-03-28 14.30"), "2024-03-28T14:30:00Z");
    EXPECT_EQ(in_utc("2024-03-28T14,25Z"), "2024-03-28T14:15:00Z");
    EXPECT_EQ(in_utc("2024-03-28 14:30.5"), "2024-03-28T14:30:30Z");
    EXPECT_FALSE(parse_timestamp("2024-03-28 14.75"));
}

TEST(Timestamp, ThatIsAmbiguousOrNoDateIsRefused) {
    for (const char* text :
         {"", "01/02/2024", "01/02/24", "2024", "2024-03", "2023-02-29", "2024-13-01",
          "2024-03-0807:00", "2024-03-08T", "2024-03-08 7:5", "2024-03-08 24:01",
          "2024-03-08 07:60", "2024-03-08 7:00 PM", "2024-03-08 07:00 CET", "2024-03-08T07+15:00",
          "2024-03-08T07+1", "infinite-future", "2024-03-08T07 infinite-past"}) {
        EXPECT_FALSE(parse_timestamp(text)) << text;
    }
}

TEST(TimeOfDay, NeedsItsMinutes) {
    EXPECT_EQ(parse_time_of_day("7:30"), 27000);
    EXPECT_EQ(parse_time_of_day("24:00:00"), 86400);
    for (const char* text : {"7", "7:3", "25:00", "07:30Z"}) {
        EXPECT_EQ(parse_time_of_day(text), std::nullopt) << text;
    }
}

TEST(Months, HaveTheirOwnLengths) {
    const Time february = instant_of("2024-02-01", {});

    EXPECT_TRUE(starts_a_month(february));
    EXPECT_FALSE(starts_a_month(february + 0.5));
    EXPECT_EQ(months_after(february, 1) - february, 29 * seconds_per_day);
    EXPECT_EQ(year_of(months_after(february, 11)), 2025);
    EXPECT_EQ(year_of(months_after(february, 11) - 0.5), 2024);
}

TEST(TimeZone, FollowsItsClockChangesFarAhead) {
    EXPECT_EQ(in_utc("2024-01-15 12:00", "Europe/Berlin"), "2024-01-15T11:00:00Z");
    EXPECT_EQ(in_utc("2024-03-31 03:00", "Europe/Berlin"), "2024-03-31T01:00:00Z");
    EXPECT_EQ(in_utc("2060-07-15 12:00", "Europe/Berlin"), "2060-07-15T10:00:00Z");
    EXPECT_EQ(in_utc("2024-07-15 12:00", "Asia/Kathmandu"), "2024-07-15T06:15:00Z");
    EXPECT_EQ(in_utc("2024-07-15 12:00", "right/Asia/Tokyo"), "2024-07-15T03:00:00Z");
    EXPECT_EQ(in_utc("2024-07-15 12:00", "-03:30"), "2024-07-15T15:30:00Z");
}

TEST(TimeZone, RefusesATimeThatItsClocksSkippedOrShowedTwice) {
    EXPECT_THAT(complaint_of([] { in_utc("2024-03-31 02:30", "Europe/Berlin"); }),
                HasSubstr("was skipped"));
    EXPECT_THAT(complaint_of([] { in_utc("2024-10-27 02:30", "Europe/Berlin"); }),
                HasSubstr("came twice"));
    EXPECT_EQ(in_utc("2024-10-27 02:30+01:00", "Europe/Berlin"), "2024-10-27T01:30:00Z");
}

TEST(TimeZone, ThatIsNotInTheDatabaseIsRefused) {
    for (const char* name : {"", "Europe", "Europe/Atlantis", "../zoneinfo/UTC", "leapseconds"}) {
        EXPECT_THAT(complaint_of([&] { std::ignore = TimeZone(name); }),
                    HasSubstr("is not a time zone"))
            << name;
    }
}

}  // namespace
}  // namespace berth
