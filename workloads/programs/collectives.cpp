// Times collectives over a range of sizes, and checks every result. Bus bandwidth is as nccl-tests
// defines it: bytes / seconds x a factor that makes it comparable between operations and rank
// counts.
#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "workloads/device/gang.hpp"
#include "workloads/programs/options.hpp"

namespace berth::workloads {
namespace {

constexpr std::size_t most_bytes = std::size_t{1} << 34U;
constexpr std::size_t most_iterations = 1'000'000;
constexpr std::size_t growth = 4;

/// Small whole numbers, whose sums are exact in any order.
float cell_of(std::size_t rank, std::size_t index) {
    return static_cast<float>(rank + index % 251);
}

struct Shape {
    std::size_t ranks;
    std::size_t per_rank;

    [[nodiscard]] std::size_t cells() const { return ranks * per_rank; }
};

struct Operation {
    std::string_view name;
    void (*run)(Communicator&, float*, Shape);
    float (*expected)(Shape, std::size_t index);
    double (*bus_factor)(double ranks);
};

constexpr std::array operations{
    Operation{"all_reduce",
              [](Communicator& with, float* cells, Shape shape) {
                  with.all_reduce(cells, shape.cells());
              },
              [](Shape shape, std::size_t index) {
                  return static_cast<float>(shape.ranks) *
                         (cell_of(0, index) + cell_of(shape.ranks - 1, index)) / 2;
              },
              [](double ranks) { return 2 * (ranks - 1) / ranks; }},
    Operation{"all_gather",
              [](Communicator& with, float* cells, Shape shape) {
                  with.all_gather(cells, shape.per_rank);
              },
              [](Shape shape, std::size_t index) { return cell_of(index / shape.per_rank, index); },
              [](double ranks) { return (ranks - 1) / ranks; }},
    Operation{
        "broadcast",
        [](Communicator& with, float* cells, Shape shape) { with.broadcast(cells, shape.cells()); },
        [](Shape /*shape*/, std::size_t index) { return cell_of(0, index); },
        [](double ranks) { return ranks > 1 ? 1.0 : 0.0; }},
};

class Benchmark {
public:
    Benchmark(const Gang& gang, std::size_t iterations) : gang_(&gang), iterations_(iterations) {}

    void measure(const Operation& operation, std::size_t bytes) {
        const std::size_t ranks = gang_->job().size;
        const Shape shape{ranks, std::max<std::size_t>(1, bytes / sizeof(float) / ranks)};
        const Buffer cells = gang_->device().allocate(shape.cells());
        warm_up_and_check(operation, shape, cells.get());

        // Zeros, since repeated sums of anything else would overflow.
        gang_->device().apply(Fill{cells.get(), 0, shape.cells()});
        gang_->device().wait();
        gang_->peers().barrier();
        double own_seconds = 0;
        for (std::size_t iteration = 0; iteration < iterations_; ++iteration) {
            const Stopwatch stopwatch;
            operation.run(gang_->collectives(), cells.get(), shape);
            const double seconds = stopwatch.seconds();
            reporter_.step(++steps_, seconds, seconds);
            own_seconds += seconds;
        }

        const double seconds = std::ranges::max(gang_->peers().all_gather(own_seconds)) /
                               static_cast<double>(iterations_);
        const std::size_t moved = shape.cells() * sizeof(float);
        const double bus_gb_per_second = static_cast<double>(moved) / seconds / 1e9 *
                                         operation.bus_factor(static_cast<double>(ranks));
        reporter_.metrics(
            fmt::format("bytes={} {}_GBps={:.6g}", moved, operation.name, bus_gb_per_second));
        if (gang_->job().rank == 0) {
            fmt::print("{:<12}{:>14}{:>14.1f}{:>12.3f}\n", operation.name, moved, seconds * 1e6,
                       bus_gb_per_second);
        }
    }

private:
    void warm_up_and_check(const Operation& operation, Shape shape, float* cells) const {
        std::vector<float> host(shape.cells());
        for (std::size_t i = 0; i < host.size(); ++i) host[i] = cell_of(gang_->job().rank, i);
        gang_->device().upload(host, cells);
        operation.run(gang_->collectives(), cells, shape);
        gang_->device().download(cells, host);
        for (std::size_t i = 0; i < host.size(); ++i) {
            if (host[i] == operation.expected(shape, i)) continue;
            throw std::runtime_error(fmt::format("{} gave {} in cell {} of {}, where {} is right",
                                                 operation.name, host[i], i, host.size(),
                                                 operation.expected(shape, i)));
        }
    }

    const Gang* gang_;
    std::size_t iterations_;
    std::size_t steps_ = 0;
    Reporter reporter_;
};

}  // namespace

int collectives(const Arguments& arguments) {
    const Options options(
        {{"min-bytes", "4096", "the first size; each next one is four times as large"},
         {"max-bytes", "16777216", "the last size"},
         {"iterations", "10", "timed calls at each size"}},
        arguments);
    const std::size_t largest = options.count("max-bytes", 1, most_bytes);
    const std::size_t smallest = std::min(largest, options.count("min-bytes", 1, most_bytes));
    const std::size_t iterations = options.count("iterations", 1, most_iterations);

    const Gang gang(Job::from_environment());
    Benchmark benchmark(gang, iterations);
    if (gang.job().rank == 0) {
        fmt::print("{:<12}{:>14}{:>14}{:>12}\n", "operation", "bytes", "microseconds", "bus GB/s");
    }
    for (const Operation& operation : operations) {
        for (std::size_t bytes = smallest; bytes < largest; bytes *= growth) {
            benchmark.measure(operation, bytes);
        }
        benchmark.measure(operation, largest);
    }
    gang.part();
    return 0;
}

}  // namespace berth::workloads
