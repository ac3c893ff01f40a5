// write_steps DIR RANKS STEPS [STEPS_A_PUBLICATION]: adds that many steps of each rank, with five
// random metrics a step, to the first job of a run that has stopped, through berth's own code.
// Prints the bytes that it wrote, and the seconds that closing took.
#include <cstdint>
#include <cstdio>
#include <exception>
#include <fstream>
#include <functional>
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

/// `after_step` is called with the number of steps so far.
void add_steps(const record::RunState& past, std::int32_t ranks, std::int64_t steps,
               const std::function<void(const record::Row&)>& add,
               const std::function<void(std::int64_t)>& after_step) {
    const auto first_metric = static_cast<std::int32_t>(past.metric_names.size());
    for (std::int32_t i = 0; i < metrics_per_step; ++i) {
        add(record::MetricNameRow{first_metric + i, fmt::format("metric{}", i)});
    }
    Random random(1);
    for (std::int64_t step = 0; step < steps; ++step) {
        for (std::int32_t rank = 0; rank < ranks; ++rank) {
            const record::RankId of{JobId{0}, 0, rank};
            const Time time = past.last_moment + static_cast<double>(step) + random.fraction();
            add(record::StepRow{of, step, time, random.log_normal(0.1)});
            for (std::int32_t i = 0; i < metrics_per_step; ++i) {
                add(record::MetricRow{of, step, first_metric + i, random.fraction()});
            }
        }
        after_step(step + 1);
    }
}

void print_costs(const std::function<void()>& close) {
    const Seconds start = monotonic_seconds();
    close();
    fmt::print("{} {}\n", bytes_written(), monotonic_seconds() - start);
}

/// The recorder's own threads publish, at two hundred times the pace of 512 GPUs at a step a
/// second.
void write_in_a_flood(const record::RunFolder& folder, std::int32_t ranks, std::int64_t steps) {
    constexpr double rank_steps_per_second = 100'000;
    record::RunState past;
    record::Recorder recorder(folder, &past);
    recorder.start_publishing();
    const Seconds began = monotonic_seconds();
    const auto keep_pace = [&](std::int64_t done) {
        if (!recorder.flush()) throw record::RecordError(recorder.fault().value_or(""));
        const Seconds due = began + static_cast<double>(done * ranks) / rank_steps_per_second;
        if (done % 16 == 0) wait_for({}, due - monotonic_seconds());
    };
    add_steps(past, ranks, steps, [&](const record::Row& row) { recorder.add(row); }, keep_pace);
    print_costs([&] { recorder.finish(); });
}

/// Publishes as often as a slower run would, without waiting for its time to pass.
void write_as_if_slowly(const record::RunFolder& folder, std::int32_t ranks, std::int64_t steps,
                        std::int64_t steps_a_publication) {
    record::RunState past;
    record::RecordFiles files(folder, &past, {});
    const auto require = [&](bool is_done) {
        if (!is_done) throw record::RecordError(files.fault().value_or(""));
    };
    const auto publish_if_due = [&](std::int64_t done) {
        require(files.flush() && (done % steps_a_publication != 0 || files.publish()));
    };
    add_steps(
        past, ranks, steps, [&](const record::Row& row) { files.append(row); }, publish_if_due);
    print_costs([&] { require(files.finish()); });
}

}  // namespace

int main(int count, char** arguments) try {
    if (count != 4 && count != 5) throw std::invalid_argument("give DIR RANKS STEPS");
    const record::RunFolder folder{arguments[1]};
    const std::int32_t ranks = std::stoi(arguments[2]);
    const std::int64_t steps = std::stoll(arguments[3]);
    if (count == 4) {
        write_in_a_flood(folder, ranks, steps);
    } else {
        write_as_if_slowly(folder, ranks, steps, std::stoll(arguments[4]));
    }
    return 0;
} catch (const std::exception& error) {
    std::fputs(fmt::format("write_steps: {}\n", error.what()).c_str(), stderr);
    return 2;
}
