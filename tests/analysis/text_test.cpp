#include <gmock/gmock.h>

#include "analysis/pricing/heading_unit.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"

namespace berth::analysis {
namespace {

TEST(Words, RoundOnlyForShow) {
    EXPECT_EQ(rounded(0.000012345), "1.23e-05");
    EXPECT_EQ(rounded(4567.8), "4568");
    EXPECT_EQ(duration(187), "3m07s");
    EXPECT_EQ(mass(7.65754), "7.66 kg");
    EXPECT_EQ(joules(999.9), "1.00 kJ");
}

TEST(TextTable, AlignsColumnsAsATerminalShowsThem) {
    TextTable table({"job", ">n"});
    table.add({"学習", "1"});
    table.add({"e\u0301", "22"});

    EXPECT_EQ(table.render(), "job    n\n学習   1\ne\u0301     22\n");
}

TEST(PlainHeading, SpellsCarbonDioxideOneWay) {
    for (const char* heading : {"gCO2/kWh", "gCO₂/kWh", "gCO?/kWh"}) {
        EXPECT_EQ(plain_heading(heading), "gco2/kwh");
    }
}

}  // namespace
}  // namespace berth::analysis
