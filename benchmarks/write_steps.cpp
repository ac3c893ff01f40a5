// write_steps DIR RANKS STEPS: adds that many steps of each rank, with five random metrics a step,
// to the first job of a run that has stopped. They go through the run's own Recorder, at a
// steady pace. Prints the bytes that it wrote, and the seconds that closing took.
#include <cstdint>
#include <cstdio>
#include <exception>
#include <fstream>
#include <string>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "policies/core/random.hpp"
#include "record/storage/recorder.hpp"

namespace {

using namespace berth;

constexpr std::int32_t metrics_per_step = 5;

std::uint64_t bytes_written() {
    std::ifstream counters("/proc/self/io");
    std::string name;
    std::uint64_t count = 0;
    while (counters >> name >> count && name != "wchar:") {
    }
    return count;
}

/// Two hundred times the pace of 512 GPUs at a step a second.
constexpr double rank_steps_per_second = 100'000;

void write_steps(const record::RunFolder& folder, std::int32_t ranks, std::int64_t steps) {
    record::RunState past;
    record::Recorder recorder(folder, &past);
    recorder.start_publishing();
    const auto first_metric = static_cast<std::int32_t>(past.metric_names.size());
    for (std::int32_t i = 0; i < metrics_per_step; ++i) {
        recorder.add(record::MetricNameRow{first_metric + i, fmt::format("metric{}", i)});
    }

    Random random(1);
    const Seconds began = monotonic_seconds();
    for (std::int64_t step = 0; step < steps; ++step) {
        for (std::int32_t rank = 0; rank < ranks; ++rank) {
            const record::RankId of{JobId{0}, 0, rank};
            const Time time = past.last_moment + static_cast<double>(step) + random.fraction();
            recorder.add(record::StepRow{of, step, time, random.log_normal(0.1)});
            for (std::int32_t i = 0; i < metrics_per_step; ++i) {
                recorder.add(record::MetricRow{of, step, first_metric + i, random.fraction()});
            }
        }
        if (!recorder.flush()) throw record::RecordError(recorder.fault().value_or(""));
        const Seconds due = began + static_cast<double>(step * ranks) / rank_steps_per_second;
        if (step % 16 == 0) wait_for({}, due - monotonic_seconds());
    }
    const Seconds start = monotonic_seconds();
    recorder.finish();
    fmt::print("{} {}\n", bytes_written(), monotonic_seconds() - start);
}

}  // namespace

int main(int count, char** arguments) try {
    if (count != 4) throw std::invalid_argument("give DIR RANKS STEPS");
    write_steps({arguments[1]}, std::stoi(arguments[2]), std::stoll(arguments[3]));
    return 0;
} catch (const std::exception& error) {
    std::fputs(fmt::format("write_steps: {}\n", error.what()).c_str(), stderr);
    return 2;
}
