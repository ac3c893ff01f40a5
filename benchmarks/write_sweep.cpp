// write_sweep DIR JOBS STEPS finished|killed: records a sweep over lr, width and seed through
// berth's own code, as 64 metered GPUs would have run it. A job reports five metrics at each step,
// and the last value of its accuracy is its number over JOBS.
#include <cstdint>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "policies/core/random.hpp"
#include "record/storage/record_files.hpp"

namespace {

using namespace berth;
using namespace berth::record;

constexpr std::size_t gpus = 64;
constexpr std::size_t seeds = 5;
constexpr std::size_t widths = 100;
constexpr Time start_of_run = 1'750'000'000;
constexpr std::array metrics{"accuracy", "loss", "val_loss", "learning_rate", "grad_norm"};

void add_hardware(RecordFiles& files) {
    for (std::size_t i = 0; i < gpus; ++i) {
        const std::string node = fmt::format("node{}", i / 8);
        const std::string gpu = fmt::format("GPU-{}", i);
        files.append(SlotRow{.slot = id_at<SlotId>(i),
                             .node = node,
                             .number = static_cast<std::int32_t>(i % 8),
                             .device = "NVIDIA H100",
                             .uuid = gpu,
                             .board_uuid = gpu,
                             .board_share = 1});
        files.append(MeterRow{id_at<MeterId>(i), node, MeterKind::gpu, gpu, "NVML"});
    }
    for (std::int32_t number = 0; const char* name : metrics) {
        files.append(MetricNameRow{number++, name, MetricSource::output});
    }
}

std::vector<JobRow> queue_jobs(std::size_t count, RecordFiles& files) {
    std::vector<JobRow> jobs;
    for (std::size_t i = 0; i < count; ++i) {
        const auto id = id_at<JobId>(i);
        const std::size_t rate = 1 + i / seeds / widths;
        const std::string lr = fmt::format("{}e-5", rate);
        const std::string seed = fmt::to_string(i % seeds);
        const std::string width = fmt::to_string(16 * (1 + i / seeds % widths));
        const std::string values = fmt::format("lr={},seed={},width={}", lr, seed, width);
        jobs.push_back({.job = id,
                        .name = "train-" + values,
                        .sweep = "train",
                        .command = fmt::format("python train.py --lr {} --seed {} --width {}", lr,
                                               seed, width),
                        .folder = "train/" + values,
                        .fingerprint = "0123456789abcdef"});
        files.append(jobs.back());
        files.append(ParameterRow{id, "lr", lr});
        files.append(ParameterRow{id, "seed", seed});
        files.append(ParameterRow{id, "width", width});
    }
    return jobs;
}

void run_job(JobRow job, Time start, std::int64_t steps, double accuracy, Random& random,
             RecordFiles& files) {
    const RankId rank{job.job, 0, 0};
    AttemptRow attempt{.job = job.job,
                       .start = start,
                       .placement_reason = "the fastest free slot",
                       .commit = std::string(40, 'c')};
    PlacementRow placement{rank, id_at<SlotId>(index_of(job.job) % gpus)};
    job.state = JobState::running;
    const auto add_events = [&] {
        files.append(attempt);
        files.append(placement);
        files.append(job);
    };
    add_events();
    for (std::int64_t step = 1; step <= steps; ++step) {
        const double done = static_cast<double>(step) / static_cast<double>(steps);
        files.append(
            StepRow{rank, step, start + static_cast<double>(step), random.log_normal(0.1)});
        files.append(MetricRow{rank, step, 0, accuracy * done});
        for (std::int32_t metric = 1; metric < std::ssize(metrics); ++metric) {
            files.append(MetricRow{rank, step, metric, (1 + random.fraction()) / done});
        }
    }
    attempt.state = job.state = JobState::succeeded;
    attempt.end = placement.end = start + static_cast<double>(steps);
    attempt.exit_code = placement.exit_code = 0;
    add_events();
}

void add_energy(Time start, std::int64_t seconds, Random& random, RecordFiles& files) {
    for (std::int64_t second = 0; second < seconds; ++second) {
        const Time from = start + static_cast<double>(second);
        for (std::size_t i = 0; i < gpus; ++i) {
            files.append(EnergyRow{id_at<MeterId>(i), from, from + 1,
                                   from_watts(300 + 100 * random.fraction(), 1)});
        }
    }
}

void write_sweep(const RunFolder& folder, std::size_t count, std::int64_t steps, bool is_killed) {
    RecordFiles files(folder, nullptr, {});
    const auto require = [&](bool is_done) {
        if (!is_done) throw std::runtime_error(files.fault().value_or(""));
    };
    RunRow leg{.start = start_of_run};
    files.append(leg);
    add_hardware(files);
    const std::vector<JobRow> jobs = queue_jobs(count, files);
    Random random(1);
    Time now = start_of_run;
    for (std::size_t first = 0; first < count; first += gpus) {
        for (std::size_t i = first; i < std::min(count, first + gpus); ++i) {
            const double accuracy = static_cast<double>(i) / static_cast<double>(count);
            run_job(jobs[i], now, steps, accuracy, random, files);
        }
        add_energy(now, steps, random, files);
        now += static_cast<double>(steps);
        // The last publication is some way behind, as in a run that is live.
        require(files.flush() && (first / gpus % 250 != 0 || files.publish()));
    }
    if (is_killed) return;
    leg.state = LegState::finished;
    leg.end = now;
    files.append(leg);
    require(files.finish());
}

}  // namespace

int main(int count, char** arguments) try {
    if (count != 5) throw std::invalid_argument("give DIR JOBS STEPS finished|killed");
    write_sweep({arguments[1]}, std::stoul(arguments[2]), std::stoll(arguments[3]),
                std::string_view(arguments[4]) == "killed");
    return 0;
} catch (const std::exception& error) {
    std::fputs(fmt::format("write_sweep: {}\n", error.what()).c_str(), stderr);
    return 2;
}
