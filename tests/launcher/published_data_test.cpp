// Against tables that others have published or worked out, which BERTH_TEST_DATA holds.
#include <cmath>
#include <map>

#include <gtest/gtest.h>

#include "launcher/input/table.hpp"
#include "policies/ordering/gittins.hpp"
#include "policies/tuning/index.hpp"
#include "runtime/base/environment.hpp"
#include "runtime/base/text.hpp"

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

/// Each row's cells, as numbers.
std::vector<std::vector<double>> oracle(const std::string& folder, const std::string& name) {
    const Table table(name, read_text_file(folder + "/gittins/" + name, "a table"), "z sd1");
    std::vector<std::vector<double>> rows;
    for (const Table::Row& row : table.rows()) {
        rows.emplace_back();
        for (const std::string& cell : row.cells) {
            rows.back().push_back(to_double(cell).value_or(NAN));
        }
    }
    return rows;
}

TEST(PandorasBoxOracles, AreReproduced) {
    const auto data = lookup(current_environment(), "BERTH_TEST_DATA");
    if (!data) GTEST_SKIP() << "BERTH_TEST_DATA is not set";
    const auto expect = [](double found, double exact, double tolerance) {
        EXPECT_NEAR(found, exact, tolerance * std::max(1.0, std::abs(exact)));
    };
    for (const auto& row : oracle(*data, "oracle_logh.csv")) {
        expect(log_h(row[0]).value, row[1], 1e-12);
        expect(log_h(row[0]).slope, row[2], 1e-12);
    }
    for (const auto& row : oracle(*data, "oracle_pbgi.csv")) {
        const Index index = gittins_index({row[0], row[1]}, row[2]);
        expect(index.value, row[4], 1e-10);
        expect(index.per_deviation, row[5], 1e-10);
        expect(index.per_log_cost, row[6], 1e-10);
    }
    for (const auto& row : oracle(*data, "oracle_two_stage.csv")) {
        const std::vector<double> indices =
            staged_indices(std::vector<Stage>{{row[0], row[2]}, {row[1], row[3]}});
        EXPECT_NEAR(indices[1], row[4], 1e-2);
        EXPECT_NEAR(indices[0], row[5], 1e-2);
    }
}

}  // namespace
}  // namespace berth
