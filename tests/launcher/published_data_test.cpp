// Against tables that others have published or worked out, which BERTH_TEST_DATA holds.
#include <map>

#include <gtest/gtest.h>

#include "launcher/input/quantities.hpp"
#include "launcher/input/table.hpp"
#include "policies/accounting/footprint.hpp"
#include "policies/ordering/gittins.hpp"
#include "runtime/base/environment.hpp"

namespace berth {
namespace {

TEST(GittinsOracle, IsReproduced) {
    const auto data = lookup(current_environment(), "BERTH_TEST_DATA");
    if (!data) GTEST_SKIP() << "BERTH_TEST_DATA is not set";
    const auto read = [&](const std::string& name) {
        return Table(name, read_text_file(*data + "/gittins/" + name, "a table"), "dist");
    };
    const Table distributions = read("oracle_distributions.csv");
    const Table ranks = read("oracle_rank.csv");
    std::map<std::string, std::vector<GittinsRank::Atom>> atoms;
    for (const Table::Row& row : distributions.rows()) {
        atoms[row.cells[0]].push_back({distributions.amount(row, 1), distributions.amount(row, 2)});
    }

    for (const Table::Row& row : ranks.rows()) {
        const double rank = ranks.amount(row, 2);
        EXPECT_NEAR(GittinsRank(atoms.at(row.cells[0])).at(ranks.amount(row, 1)), rank, 1e-9 * rank)
            << "line " << row.line;
    }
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
