// Measures one slot at the two extremes of machine-learning work: a large matrix product, which is
// bound by arithmetic, and a sum of two long vectors, which is bound by memory.
#include <fmt/format.h>

#include "workloads/device/device.hpp"
#include "workloads/programs/options.hpp"

namespace berth::workloads {
namespace {

/// So many are queued at a time, so that a GPU does not wait for the next launch.
constexpr std::size_t calls_at_a_time = 4;

/// Of the time, that goes first and unmeasured, while clocks rise and pages are mapped.
constexpr double share_to_warm_up = 0.1;

/// The mean over the whole time, not the best, since a job feels throttling and neighbours too.
double calls_per_second(Device& device, double seconds, const auto& call) {
    const auto rate_over = [&](double length) {
        const Stopwatch stopwatch;
        std::size_t calls = 0;
        while (calls == 0 || stopwatch.seconds() < length) {
            for (std::size_t i = 0; i < calls_at_a_time; ++i, ++calls) call();
            device.wait();
        }
        return static_cast<double>(calls) / stopwatch.seconds();
    };
    rate_over(share_to_warm_up * seconds);
    return rate_over(seconds);
}

Buffer scrambled(Device& device, std::size_t count) {
    Buffer buffer = device.allocate(count);
    device.apply(Scramble{buffer.get(), count});
    return buffer;
}

double flops_per_second(Device& device, double seconds) {
    const std::size_t side = device.is_gpu() ? 4096 : 384;
    const Buffer factors = scrambled(device, 2 * side * side);
    const Buffer product = device.allocate(side * side);
    const auto flops = static_cast<double>(2 * side * side * side);
    return flops * calls_per_second(device, seconds, [&] {
               device.multiply({factors.get(), side, side},
                               {factors.get() + side * side, side, side},
                               {product.get(), side, side}, Keep{});
           });
}

double bytes_per_second(Device& device, double seconds) {
    // Well past a slot's share of the caches.
    const std::size_t count = std::size_t{device.is_gpu() ? 128U : 16U} << 20U;
    const Buffer addend = scrambled(device, count);
    const Buffer sum = device.filled(count, 1);
    const auto bytes = static_cast<double>(3 * count * sizeof(float));  // two reads and a write
    return bytes * calls_per_second(device, seconds, [&] {
               device.add_scaled(0.5F, addend.get(), sum.get(), count);
           });
}

}  // namespace

int probe(const Arguments& arguments) {
    const Options options({{"seconds", "0.4", "how long to measure each of the two"},
                           {"measure", "both", "both, compute or memory"},
                           precision_option},
                          arguments);
    const double seconds = options.positive_number("seconds");
    std::ignore = options.choice("measure", {"both", "compute", "memory"});
    const std::unique_ptr<Device> device = open_device(options.job(), options.precision());
    Reporter reporter;
    if (options.text("measure") != "memory") {
        reporter.metrics(
            fmt::format("flops_per_second={:.6g}", flops_per_second(*device, seconds)));
    }
    if (options.text("measure") != "compute") {
        reporter.metrics(
            fmt::format("bytes_per_second={:.6g}", bytes_per_second(*device, seconds)));
    }
    return 0;
}

}  // namespace berth::workloads
