#include <vector>

#include <gtest/gtest.h>

#include "analysis/costs/live_ledger.hpp"
#include "analysis/costs/run_costs.hpp"
#include "analysis/pricing/leg_site.hpp"
#include "base/scratch_folder.hpp"
#include "record/storage/read_state.hpp"
#include "record/storage/recorder.hpp"

namespace berth::analysis {
namespace {

class CostsTest : public ::testing::Test {
protected:
    void store(const std::vector<record::Row>& rows) const {
        record::Recorder recorder(folder);
        for (const record::Row& row : rows) recorder.add(row);
        recorder.finish();
    }

    static Site site_with_pue(const std::string& pue) {
        Site site;
        site.set("pue", {pue});
        return site;
    }

    ScratchFolder scratch;
    record::RunFolder folder{scratch.path() / "run"};
};

TEST_F(CostsTest, ALiveBudgetAndTheReportCountTheSameEnergy) {
    using enum ReadingSource;
    const record::RunRow leg{.state = record::LegState::finished, .start = 10, .end = 14};
    const record::PlacementRow first_rank{{JobId{}, 0, 0}, SlotId{0}};
    const std::vector<record::Row> rows{
        leg,
        record::SlotRow{.slot = SlotId{0}, .node = "n", .cpu_threads = 1},
        record::SlotRow{.slot = SlotId{1}, .node = "n", .cpu_threads = 1},
        record::MeterRow{.node = "n", .kind = record::MeterKind::rest, .cpu_threads = 4},
        record::JobRow{},
        record::AttemptRow{.start = 10},
        first_rank,
        record::PlacementRow{{JobId{}, 0, 1}, SlotId{1}},
        record::PlacementRow{first_rank.of, first_rank.slot, 11},
        record::AttemptRow{.state = JobState::succeeded, .start = 10, .end = 12},
        record::JobRow{.state = JobState::succeeded},
        record::EnergyRow{{}, 10, 13, 600'000'000, counter},
        record::EnergyRow{{}, 13, 14, no_number, missing}};
    store(rows);
    const RunCosts costs = costs_of(record::RecordReader(folder.root));

    LiveLedger live(costs.pricing.of(LegId{}).tariff, {}, LiveLedger::Detail::jobs);
    for (const record::Row& row : rows) live.add(row);
    double job_joules = 0;
    const Footprint spent =
        live.settle(never, [&](JobId, double joules, const Footprint&) { job_joules += joules; });

    // The run holds half of a node that draws 200 W.
    EXPECT_DOUBLE_EQ(job_joules, 200);
    EXPECT_DOUBLE_EQ(costs.jobs[JobId{}].device_joules(), 200);
    EXPECT_DOUBLE_EQ(spent.energy_kwh, 1.58 * 400 / joules_per_kwh);
    EXPECT_DOUBLE_EQ(costs.total.footprint().energy_kwh + costs.energy.missing_estimate.energy_kwh,
                     spent.energy_kwh);
}

TEST_F(CostsTest, OldLegsKeepTheLastOldTermsAndATornLegThoseBeforeIt) {
    const auto leg = [](std::size_t number, std::int32_t old_format) {
        const auto start = static_cast<Time>(number);
        return record::RunRow{.start = start,
                              .end = start + 1,
                              .leg = id_at<LegId>(number),
                              .old_format = old_format};
    };
    std::vector<record::Row> rows{leg(0, 1), record::SiteRow{"pue", "1.1", LegId{0}},
                                  leg(1, 1), record::SiteRow{"pue", "1.2", LegId{1}},
                                  leg(2, 0), leg(3, 0)};
    for (const record::Row& row : site_rows(site_with_pue("1.3"), leg(3, 0), {})) {
        rows.push_back(row);
    }
    rows.insert(rows.end(), {leg(4, 0), record::SiteRow{"carbon", "FR", LegId{4}}});
    store(rows);
    const record::RecordReader record(folder.root);

    const RunCosts costs = costs_of(record);
    std::vector<double> pues;
    for (const LegId id : costs.summary.legs.ids()) pues.push_back(costs.pricing.of(id).tariff.pue);

    EXPECT_EQ(pues, (std::vector{1.2, 1.2, 1.2, 1.3, 1.3}));
    EXPECT_EQ(site_for_leg({}, {}, read_state(record), folder).text_of("pue"), "1.3");
}

}  // namespace
}  // namespace berth::analysis
