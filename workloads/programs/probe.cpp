// Measures one slot at the two extremes of machine-learning work: a large matrix product, which is
// bound by arithmetic, and a sum of two long vectors, which is bound by memory.
#include <fmt/format.h>

#include "workloads/device/device.hpp"
#include "workloads/programs/options.hpp"

namespace berth::workloads {
namespace {

/// The mean over the whole time, not the best, since a job feels throttling and neighbours too.
double calls_per_second(Device& device, double seconds, const auto& call) {
    call();
    device.wait();
    const Stopwatch stopwatch;
    std::size_t calls = 0;
    for (; calls == 0 || stopwatch.seconds() < seconds; ++calls) {
        call();
        device.wait();
    }
    return static_cast<double>(calls) / stopwatch.seconds();
}

double flops_per_second(Device& device, double seconds) {
    const std::size_t side = device.is_gpu() ? 4096 : 384;
    const Buffer factor = device.filled(side * side, 0.37F);
    const Buffer product = device.allocate(side * side);
    const Matrix square{factor.get(), side, side};
    const auto flops = static_cast<double>(2 * side * side * side);
    return flops * calls_per_second(device, seconds, [&] {
               device.multiply(square, square, {product.get(), side, side});
           });
}

double bytes_per_second(Device& device, double seconds) {
    // Well past a slot's share of the caches.
    const std::size_t count = std::size_t{device.is_gpu() ? 128U : 8U} << 20U;
    const Buffer addend = device.filled(count, 0.37F);
    const Buffer sum = device.filled(count, 1);
    const auto bytes = static_cast<double>(3 * count * sizeof(float));  // two reads and a write
    return bytes * calls_per_second(device, seconds, [&] {
               device.add_scaled(0.5F, addend.get(), sum.get(), count);
           });
}

}  // namespace

int probe(const Arguments& arguments) {
    const Options options({{"seconds", "0.4", "how long to measure each of the two"}}, arguments);
    const double seconds = options.positive_number("seconds");
    const std::unique_ptr<Device> device = open_device(Job::from_environment());
    const double compute = flops_per_second(*device, seconds);
    const double memory = bytes_per_second(*device, seconds);
    Reporter().metrics(
        fmt::format("flops_per_second={:.6g} bytes_per_second={:.6g}", compute, memory));
    return 0;
}

}  // namespace berth::workloads
