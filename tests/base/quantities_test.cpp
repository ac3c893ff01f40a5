#include "base/input/quantities.hpp"

#include <gmock/gmock.h>

namespace berth {
namespace {

using ::testing::DoubleNear;
using ::testing::Optional;

TEST(Duration, TakesUnitsAndSlurmsForm) {
    EXPECT_EQ(parse_duration("90"), 90);
    EXPECT_EQ(parse_duration("1h 30min"), 5400);
    EXPECT_EQ(parse_duration("1.5H"), 5400);
    EXPECT_EQ(parse_duration("01:30:05"), 5405);
    EXPECT_EQ(parse_duration("1-12:00:00"), 129600);
    for (const char* bad : {"", "h", "-5s", "1h30", "10:30", "nan", "5 weeks"}) {
        EXPECT_EQ(parse_duration(bad), std::nullopt) << bad;
    }
}

TEST(Bytes, NeedsAUnit) {
    EXPECT_EQ(parse_bytes("40GB"), 40'000'000'000);
    EXPECT_EQ(parse_bytes("1.5 KiB"), 1536);
    EXPECT_EQ(parse_bytes("40"), std::nullopt);
}

TEST(CarbonIntensity, ConvertsToGramsPerKwh) {
    EXPECT_EQ(parse_carbon_intensity("400 gCO2e/kWh"), 400);
    EXPECT_THAT(parse_carbon_intensity("0.954lb/kWh"), Optional(DoubleNear(432.727, 1e-3)));
    EXPECT_THAT(parse_carbon_intensity("870 lb/MWh"), Optional(DoubleNear(394.625, 1e-3)));
    EXPECT_EQ(parse_carbon_intensity("-1"), std::nullopt);
    EXPECT_EQ(parse_carbon_intensity("400 g"), std::nullopt);
}

TEST(Allowance, NeedsAUnit) {
    const auto amount_in = [](Currency currency, const char* text) {
        const Allowance allowance = parse_allowance(text).value_or(Allowance{});
        return allowance.currency == currency ? allowance.amount : 0;
    };
    EXPECT_EQ(amount_in(Currency::kwh, "2 MWh"), 2000);
    EXPECT_EQ(amount_in(Currency::electricity_usd, "$20"), 20);
    EXPECT_EQ(amount_in(Currency::cloud_usd, "300cloud-usd"), 300);
    EXPECT_EQ(amount_in(Currency::co2_kg, "500 g CO2e"), 0.5);
    for (const char* bad : {"5", "0kWh", "-1kg", "5 kW", "$5kg"}) {
        EXPECT_FALSE(parse_allowance(bad)) << bad;
    }
}

}  // namespace
}  // namespace berth
