// The record of a run whose schedule, use and power a test spells out.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "analysis/costs/run_costs.hpp"
#include "base/scratch_folder.hpp"
#include "record/storage/recorder.hpp"

namespace berth::testing {

/// Each GPU draws `idle_watts`, and `busy_watts` more in proportion to its use. Times are whole
/// multiples of `period` from `start`.
class MadeUpRun {
public:
    static constexpr Time start = 1'700'000'000 - 1'700'000'000 % 86'400;
    static constexpr Seconds period = 10;
    static constexpr double idle_watts = 50;
    static constexpr double busy_watts = 200;
    static constexpr const char* a100 = "NVIDIA A100-SXM4-40GB";

    struct Job {
        std::string sweep;
        std::vector<std::size_t> slots;
        Interval held;
        double busy = 1;
        Bytes gpu_bytes = 4e9;
        record::JobRow row{.job_class = "mixed", .state = JobState::succeeded};
        record::AttemptRow attempt{.state = JobState::succeeded, .locality_penalty = 1};
        std::vector<JobRange> after;
    };

    explicit MadeUpRun(std::size_t gpus, std::size_t nodes = 1) : scores(gpus, 1.0) {
        for (std::size_t i = 0; i < gpus; ++i) {
            const std::string uuid = fmt::format("GPU-{}", i);
            slots.push_back({.slot = id_at<SlotId>(i),
                             .node = fmt::format("n{}", i / (gpus / nodes)),
                             .number = static_cast<std::int32_t>(i % (gpus / nodes)),
                             .device = a100,
                             .uuid = uuid,
                             .board_uuid = uuid,
                             .board_share = 1,
                             .memory_bytes = 40'000'000'000,
                             .cpu_threads = 8});
        }
    }

    Job& add(std::string sweep, std::vector<std::size_t> on, Interval held, double busy = 1) {
        return jobs.emplace_back(Job{std::move(sweep), std::move(on), held, busy});
    }

    /// Jobs of one length, one after another on each of the first `width` slots.
    void add_waves(const std::string& sweep, std::size_t waves, std::size_t width, Seconds each,
                   double busy, Time from = 0) {
        for (std::size_t i = 0; i < waves * width; ++i) {
            const std::size_t wave = i / width;
            const Time begins = from + each * static_cast<double>(wave);
            add(sweep, {i % width}, {begins, begins + each}, busy);
        }
    }

    /// Writes the record anew. The run lasts one period longer than its jobs.
    [[nodiscard]] analysis::RunCosts costs(const analysis::Site& site = {}) {
        const record::RunFolder folder{scratch.path() / fmt::format("run{}", ++records_)};
        record::Recorder recorder(folder);
        Seconds length = 0;
        for (const Job& job : jobs) length = std::max(length, job.held.end + period);
        leg.end = start + length;
        recorder.add(leg);
        for (const record::SlotRow& slot : slots) recorder.add(slot);
        for (const record::SlotRow& slot : slots) {
            const double score = scores[index_of(slot.slot)];
            recorder.add(record::ScoreRow{slot.slot, "mixed", score, {}, start});
            recorder.add(record::PoolRow{PoolId{}, slot.slot});
            recorder.add(record::MeterRow{id_at<MeterId>(index_of(slot.slot)), slot.node,
                                          record::MeterKind::gpu, slot.uuid});
        }
        for (const record::Row& row : more_rows) recorder.add(row);
        for (std::size_t i = 0; i < jobs.size(); ++i) add_rows(id_at<JobId>(i), recorder);
        for (const record::SlotRow& slot : slots) add_samples(slot.slot, length, recorder);
        recorder.finish();
        return analysis::costs_of(record::RecordReader(folder.root), site);
    }

    ScratchFolder scratch;
    record::RunRow leg{.state = record::LegState::finished,
                       .start = start,
                       .placement = "joint",
                       .order = "makespan"};
    std::vector<record::SlotRow> slots;
    std::vector<double> scores;
    std::vector<Job> jobs;
    std::vector<record::Row> more_rows;

private:
    void add_rows(JobId id, record::Recorder& recorder) const {
        Job job = jobs[index_of(id)];
        job.row.job = job.attempt.job = id;
        job.row.name = fmt::format("{}-{}", job.sweep, index_of(id));
        job.row.sweep = job.sweep;
        job.row.ranks = job.row.slots = static_cast<std::int32_t>(job.slots.size());
        job.attempt.start = start + job.held.start;
        job.attempt.end = start + job.held.end;
        recorder.add(job.row);
        recorder.add(job.attempt);
        for (std::int32_t rank = 0; const std::size_t slot : job.slots) {
            recorder.add(record::PlacementRow{{id, 0, rank++}, id_at<SlotId>(slot)});
        }
        for (const JobRange& range : job.after) {
            recorder.add(
                record::DependencyRow{id, id_at<JobId>(range.first), id_at<JobId>(range.last - 1)});
        }
    }

    void add_samples(SlotId slot, Seconds length, record::Recorder& recorder) const {
        std::vector<record::UtilisationRow> uses(static_cast<std::size_t>(length / period),
                                                 {.slot = slot, .busy = 0, .memory_bytes = 0});
        for (const Job& job : jobs) {
            if (std::ranges::count(job.slots, index_of(slot)) == 0) continue;
            const auto last = static_cast<std::size_t>(job.held.end / period);
            for (auto i = static_cast<std::size_t>(job.held.start / period); i < last; ++i) {
                uses[i].busy = std::min(1.0, uses[i].busy + job.busy);
                uses[i].memory_bytes += job.gpu_bytes;
            }
        }
        for (Time time = start; record::UtilisationRow& use : uses) {
            const Microjoules energy = from_watts(idle_watts + busy_watts * use.busy, period);
            recorder.add(record::EnergyRow{id_at<MeterId>(index_of(slot)), time, time + period,
                                           energy, ReadingSource::counter});
            use.time = time += period;
            recorder.add(use);
        }
    }

    int records_ = 0;
};

}  // namespace berth::testing
