#include "launcher/input/quantities.hpp"

#include <gmock/gmock.h>

#include "launcher/input/carbon.hpp"
#include "launcher/input/table.hpp"
#include "launcher/output/words.hpp"
#include "policies/accounting/footprint.hpp"
#include "runtime/base/environment.hpp"

namespace berth {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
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

TEST(GridIntensity, IsTheCountrysForThatYearOrTheLatestBefore) {
    for (const char* usa : {"USA", "us", "United States"}) {
        EXPECT_EQ(grid_intensity(usa, 2023).grams_per_kwh, 392.89);
    }
    EXPECT_THAT(grid_intensity(default_carbon, 2040).basis, HasSubstr("World, 2025"));
}

TEST(Words, RoundOnlyForShow) {
    EXPECT_EQ(rounded(0.000012345), "1.23e-05");
    EXPECT_EQ(rounded(4567.8), "4568");
    EXPECT_EQ(duration(187), "3m07s");
    EXPECT_EQ(mass(7.65754), "7.66 kg");
    EXPECT_EQ(joules(999.9), "1.00 kJ");
}

TEST(StrubellsTable3, IsReproduced) {
    const auto data = lookup(current_environment(), "BERTH_TEST_DATA");
    if (!data) GTEST_SKIP() << "BERTH_TEST_DATA is not set";
    const std::string file = *data + "/energy/strubell2019_table3.csv";
    const Table table(file, read_text_file(file, "a table"), "model");
    const Tariff tariff{.grams_co2_per_kwh = parse_carbon_intensity("0.954lb/kWh").value_or(0)};

    int checked = 0;
    for (const Table::Row& row : table.rows()) {
        if (row.cells[table.column("power_w")].empty()) continue;
        const auto cell = [&](std::string_view name) {
            return table.amount(row, table.column(name));
        };
        const Seconds seconds = cell("hours_exact") * 3600;
        const Footprint footprint = footprint_of(cell("power_w") * seconds, tariff);
        const CloudPrice price{"", {cell("price_low_usd_h"), cell("price_high_usd_h")}};
        EXPECT_NEAR(footprint.energy_kwh, cell("kwh_pue_printed"), 0.5);
        EXPECT_NEAR(footprint.co2_kg * 1000 / grams_per_pound, cell("co2e_lb_printed"), 0.5);
        EXPECT_NEAR(price.of(cell("devices") * seconds).high_usd, cell("cost_high_usd_printed"),
                    0.5);
        ++checked;
    }
    EXPECT_EQ(checked, 5);
}

}  // namespace
}  // namespace berth
