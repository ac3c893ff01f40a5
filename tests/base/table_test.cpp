#include "base/input/table.hpp"

#include <algorithm>
#include <tuple>

#include <gmock/gmock.h>

#include "base/input/stray_rows.hpp"
#include "base/input/timestamps.hpp"
#include "tests/support/files.hpp"

namespace berth {
namespace {

using namespace berth::testing;

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Table table_of_times(std::string_view text) {
    return Table::above_rows_with(
        "t.csv", text, [](std::string_view cell) { return parse_time_of_day(cell).has_value(); });
}

TEST(HeaderSearch, PassesOverATitleWithAnySeparatorInEachKindOfTable) {
    for (const char separator : {',', ';', '\t'}) {
        std::string text = "Tariff\n# May\n|\nfrom|price\n07:00|20\n22:00|10\n";
        std::ranges::replace(text, '|', separator);

        for (const Table& table : {Table("t.csv", text, "from"), table_of_times(text),
                                   Table::as_typed("t.csv", text, {"price"})}) {
            EXPECT_EQ(table.header().line, 4) << text;
            EXPECT_THAT(table.header().cells, ElementsAre("from", "price"));
            ASSERT_EQ(table.rows().size(), 2);
            EXPECT_THAT(table.rows()[1].cells, ElementsAre("22:00", "10"));
        }
    }
}

TEST(HeaderSearch, JoinsARowOfUnitsToTheHeadings) {
    EXPECT_THAT(table_of_times("Saved;09:00\nfrom;price\n;cents/kWh\n07:00;0,5\n").header().cells,
                ElementsAre("from", "price cents/kWh"));
}

TEST(HeaderSearch, NumbersTheColumnsOfATableWithNoHeader) {
    const Table table = table_of_times("07:00;0,5\n22:00;0,25\n");

    EXPECT_THAT(table.header().cells, ElementsAre("column 1", "column 2"));
    EXPECT_EQ(table.number(table.rows().at(0), 1), 0.5);
}

TEST(HeaderSearch, PrefersTheRowWithTheMostLikelyColumnsAndElseTakesTheFirst) {
    const char* const text = "lr,sweep of May\nlr;seed\n0,1;7\n";

    EXPECT_EQ(Table::as_typed("t.csv", text, {"lr", "seed"}).header().line, 2);
    EXPECT_THAT(Table::as_typed("t.csv", "x\n1\n", {"lr"}).header().cells, ElementsAre("x"));
}

TEST(HeaderSearch, LooksAtAHundredLines) {
    const auto below = [](std::size_t blank_lines) {
        return complaint_of([&] {
            std::ignore = Table("t.csv", std::string(blank_lines, '\n') + "a,b\n1,2", "a");
        });
    };

    EXPECT_EQ(below(99), "no complaint");
    EXPECT_THAT(below(100), HasSubstr("no header with the column \"a\""));
}

TEST(StrayRows, OfUnitsOrTotalsAreRefused) {
    const auto check = [](const char* text) {
        return complaint_of([&] { reject_stray_rows(Table::as_typed("t.csv", text, {}), {0, 1}); });
    };

    EXPECT_THAT(check("a,b\nMS,GB\n1,2\n3,4\n"),
                HasSubstr("t.csv:2: this row seems to give units"));
    EXPECT_THAT(check("a,b\nx,2\ny,4\nTotal,6\n"),
                HasSubstr("t.csv:4: this row seems to give totals"));
    EXPECT_EQ(check("a,b\nAuto,None\n1,2\n3,4\n"), "no complaint");
}

TEST(Table, APointOrACommaBeforeThreeDigitsIsReadAsTheOtherCellsShow) {
    const auto first_of = [](const char* text) {
        const Table table("t.csv", text, "a");
        return table.number(table.rows().front(), 0);
    };

    for (const char* text : {"a,b\n1.481,2\n", "a;b\n1,481;2\n", "a;b\n1.481;0.5\n",
                             "a;b\n1.481;0,5\n2.25;1\n", "a\tb\n1,481\t0,5\n"}) {
        EXPECT_EQ(first_of(text), 1.481) << text;
    }
    for (const char* text : {"a;b\n1.481;2\n", "a;b\n-123.481;2\n", "a\tb\n1.481\t0,5\n",
                             "a;b\n1,481;0.5\n", "a;b\n1.481;0.5\n0,5;1\n"}) {
        EXPECT_THAT(complaint_of([&] { first_of(text); }), HasSubstr("decimals or thousands"))
            << text;
    }
}

TEST(Table, AQuotedCellMayHoldSeparatorsQuotesAndLines) {
    const Table table("t.csv", "a,b\n\"x,\"\"y\"\"\nz\",1\nlast,2\n", "a");

    EXPECT_THAT(table.rows().at(0).cells, ElementsAre("x,\"y\"\nz", "1"));
    EXPECT_EQ(table.rows().at(1).line, 4);
}

}  // namespace
}  // namespace berth
