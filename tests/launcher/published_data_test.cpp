// Against tables that others have published or worked out, which BERTH_TEST_DATA holds.
#include <map>

#include <gtest/gtest.h>

#include "launcher/input/table.hpp"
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

}  // namespace
}  // namespace berth
