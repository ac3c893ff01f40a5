// Against tables that others have published or worked out, which BERTH_TEST_DATA holds.
#include <cmath>
#include <map>

#include <gtest/gtest.h>

#include "base/environment.hpp"
#include "base/input/table.hpp"
#include "base/text.hpp"
#include "policies/ordering/gittins.hpp"
#include "policies/serving/boost.hpp"
#include "policies/tuning/index.hpp"

namespace berth::analysis {
namespace {

Table table_in(const std::string& folder, const std::string& name) {
    return {name, read_text_file(folder + "/gittins/" + name, "a table"), "dist gamma"};
}

std::map<std::string, std::vector<GittinsRank::Atom>> distributions_in(const std::string& folder) {
    const Table table = table_in(folder, "oracle_distributions.csv");
    std::map<std::string, std::vector<GittinsRank::Atom>> atoms;
    for (const Table::Row& row : table.rows()) {
        atoms[row.cells[0]].push_back({table.amount(row, 1), table.amount(row, 2)});
    }
    return atoms;
}

TEST(GittinsOracle, IsReproduced) {
    const auto data = lookup(current_environment(), "BERTH_TEST_DATA");
    if (!data) GTEST_SKIP() << "BERTH_TEST_DATA is not set";
    const auto atoms = distributions_in(*data);
    const Table ranks = table_in(*data, "oracle_rank.csv");

    for (const Table::Row& row : ranks.rows()) {
        const double rank = ranks.amount(row, 2);
        EXPECT_NEAR(GittinsRank(atoms.at(row.cells[0])).at(ranks.amount(row, 1)), rank, 1e-9 * rank)
            << "line " << row.line;
    }
}

/// `work_out` is given a row's first cell and its numbers, and returns what its last cell should
/// be.
void expect_last_column(const Table& table, double precision, double least, const auto& work_out) {
    for (const Table::Row& row : table.rows()) {
        std::vector<double> numbers;
        numbers.reserve(row.cells.size());
        for (const std::string& cell : row.cells) numbers.push_back(to_double(cell).value_or(NAN));
        const double wanted = numbers.back();
        EXPECT_NEAR(work_out(row.cells[0], numbers), wanted,
                    precision * std::max(least, std::abs(wanted)))
            << "line " << row.line;
    }
}

TEST(BoostOracles, AreReproduced) {
    const auto data = lookup(current_environment(), "BERTH_TEST_DATA");
    if (!data) GTEST_SKIP() << "BERTH_TEST_DATA is not set";
    const auto atoms = distributions_in(*data);

    expect_last_column(
        table_in(*data, "oracle_boost.csv"), 1e-11, 0,
        [](const auto& /*name*/, const auto& row) { return boost_for(row[2], row[0], row[1]); });
    expect_last_column(table_in(*data, "oracle_gamma.csv"), 1e-9, 0,
                       [&](const auto& name, const auto& row) {
                           return tail_decay_rate(atoms.at(name), row[3], row[1]);
                       });
    expect_last_column(table_in(*data, "oracle_gamma_gittins.csv"), 1e-9, 1,
                       [&](const auto& name, const auto& row) {
                           return GammaGittins(atoms.at(name), row[2], row[1]).boost_at(row[3]);
                       });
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
}  // namespace berth::analysis
