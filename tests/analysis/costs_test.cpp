#include <cmath>
#include <map>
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

/// Of two GPUs, held from 0 to 20, one is idle. On the other, "small" runs from 0 to 16, with
/// "large" beside it from 10 on.
std::vector<record::Row> rows_of_a_shared_gpu() {
    constexpr auto done = JobState::succeeded;
    const auto gpu = [](std::size_t number) {
        return record::SlotRow{.slot = id_at<SlotId>(number),
                               .node = "n",
                               .device = "V100",
                               .uuid = "GPU-" + std::to_string(number),
                               .board_uuid = "GPU-" + std::to_string(number),
                               .board_share = 1,
                               .cpu_threads = 2};
    };
    std::vector<record::Row> rows{
        record::RunRow{.state = record::LegState::finished, .start = 0, .end = 20},
        gpu(0),
        gpu(1),
        record::MeterRow{.node = "n", .kind = record::MeterKind::gpu, .identity = "GPU-0"},
        record::JobRow{.job = JobId{0}, .name = "small", .state = done, .fraction = 0.25},
        record::JobRow{.job = JobId{1}, .name = "large", .state = done, .fraction = 0.5},
        record::AttemptRow{.job = JobId{0}, .start = 0},
        record::PlacementRow{{JobId{0}}},
        record::AttemptRow{.job = JobId{1}, .start = 10},
        record::PlacementRow{{JobId{1}}},
        record::AttemptRow{.job = JobId{0}, .state = done, .start = 0, .end = 16},
        record::AttemptRow{.job = JobId{1}, .state = done, .start = 10, .end = 16},
        record::CpuUseRow{{}, 0, 10, 5, 0},
        record::CpuUseRow{{}, 10, 16, 3, 0},
        record::CpuUseRow{{}, 10, 16, 9, 1},
        record::EnergyRow{{}, 0, 10, 1'000'000'000, ReadingSource::counter},
        record::EnergyRow{{}, 10, 20, 2'000'000'001, ReadingSource::counter}};
    for (int second = 1; second <= 16; ++second) {
        rows.emplace_back(record::UtilisationRow{.time = static_cast<Time>(second),
                                                 .busy = second <= 10 ? 0.2 : 0.8,
                                                 .memory_bytes = 1e9 * second});
    }
    return rows;
}

TEST_F(CostsTest, TenantsDivideAGpusEnergyRentAndEmbodiedCarbonAndItsTotalStaysMeasured) {
    store(rows_of_a_shared_gpu());
    Site site;
    site.set("embodied_kg_per_slot", {"150"});

    const RunCosts costs = costs_of(record::RecordReader(folder.root), site);

    const Charge& small = costs.jobs[JobId{0}];
    const Charge& large = costs.jobs[JobId{1}];
    EXPECT_NEAR(small.device_joules(), 1400, 1e-5);
    EXPECT_NEAR(large.device_joules(), 800, 1e-5);
    EXPECT_EQ(large.energy.gpu.source(), EnergySource::estimated);
    EXPECT_EQ(small.energy.gpu.total() + large.energy.gpu.total() + costs.idle.energy.gpu.total(),
              3'000'000'001);
    EXPECT_EQ(costs.total.energy.gpu.measured, 3'000'000'001);
    EXPECT_EQ(costs.total.energy.gpu.source(), EnergySource::measured);
    EXPECT_DOUBLE_EQ(small.cloud.high_usd, costs.total.cloud.high_usd * 12 / 40);
    EXPECT_DOUBLE_EQ(large.cloud.high_usd, costs.total.cloud.high_usd * 4 / 40);
    EXPECT_DOUBLE_EQ(costs.idle.embodied_kg, costs.total.embodied_kg * 24 / 40);
}

TEST_F(CostsTest, ALiveStudyDividesASharedGpuAsTheReportDoes) {
    const Tariff tariff;
    LiveLedger live(tariff, {}, LiveLedger::Detail::jobs);
    for (const record::Row& row : rows_of_a_shared_gpu()) live.add(row);
    std::map<JobId, double> drawn;

    live.settle(never, [&](JobId job, double joules, const Footprint&) { drawn[job] += joules; });

    EXPECT_NEAR(drawn[JobId{0}], 1400, 1e-5);
    EXPECT_NEAR(drawn[JobId{1}], 800, 1e-5);
}

TEST_F(CostsTest, AJobsUseAloneIsKeptApartAndAnIdleGpuCountsAsUnused) {
    store(rows_of_a_shared_gpu());

    const RunUse use = costs_of(record::RecordReader(folder.root)).use;

    const JobUse& small = use.jobs[JobId{0}];
    const JobUse& large = use.jobs[JobId{1}];
    EXPECT_NEAR(small.gpu, (10 * 0.2 + 6 * 0.8) / 16, 1e-9);
    EXPECT_NEAR(small.gpu_alone, 0.2, 1e-9);
    EXPECT_DOUBLE_EQ(small.alone, 10.0 / 16);
    EXPECT_DOUBLE_EQ(small.peak_gpu_bytes, 10e9);
    EXPECT_DOUBLE_EQ(small.cpu_alone, 0.25);
    EXPECT_NEAR(large.gpu, 0.8, 1e-9);
    EXPECT_DOUBLE_EQ(large.cpu, 0.75);
    EXPECT_TRUE(std::isnan(large.gpu_alone) && std::isnan(large.peak_gpu_bytes));
    EXPECT_NEAR(use.gpu, (10 * 0.2 + 6 * 0.8) / 40, 1e-9);
    EXPECT_DOUBLE_EQ(use.cpu, 17.0 / 80);
}

TEST_F(CostsTest, AGpuThatWasNeverSampledHasNoUseRatherThanNone) {
    std::vector<record::Row> rows = rows_of_a_shared_gpu();
    std::erase_if(rows, [](const record::Row& row) {
        return std::holds_alternative<record::UtilisationRow>(row);
    });
    store(rows);

    EXPECT_TRUE(std::isnan(costs_of(record::RecordReader(folder.root)).use.busy()));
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
