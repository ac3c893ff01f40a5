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
    Collective collective;
    float (*expected)(Shape, std::size_t index);
    double (*bus_factor)(double ranks);
};

float sum_of(Shape shape, std::size_t index) {
    return static_cast<float>(shape.ranks) * (cell_of(0, index) + cell_of(shape.ranks - 1, index)) /
           2;
}

double others_share(double ranks) {
    return (ranks - 1) / ranks;
}

constexpr std::array operations{
    Operation{"all_reduce", Collective::all_reduce, sum_of,
              [](double ranks) { return 2 * others_share(ranks); }},
    Operation{"all_gather", Collective::all_gather,
              [](Shape shape, std::size_t index) { return cell_of(index / shape.per_rank, index); },
              others_share},
    Operation{"reduce_scatter", Collective::reduce_scatter, sum_of, others_share},
    Operation{"broadcast", Collective::broadcast,
              [](Shape /*shape*/, std::size_t index) { return cell_of(0, index); },
              [](double ranks) { return ranks > 1 ? 1.0 : 0.0; }},
};

class Benchmark {
public:
    Benchmark(const Gang& gang, std::size_t iterations, std::size_t largest)
        : gang_(&gang),
          iterations_(iterations),
          cells_(gang.collectives().allocate(shape_of(largest).cells())) {}

    void measure(const Operation& operation, std::size_t bytes) {
        const Shape shape = shape_of(bytes);
        warm_up_and_check(operation, shape);

        // Zeros, since repeated sums of anything else would overflow.
        gang_->device().apply(Fill{cells_, 0, shape.cells()});
        gang_->device().wait();
        gang_->peers().barrier();
        const double own_seconds =
            run(operation, shape, iterations_) / static_cast<double>(iterations_);
        reporter_.step({++steps_, own_seconds, own_seconds});

        const double seconds = std::ranges::max(gang_->peers().all_gather(own_seconds));
        const std::size_t moved = shape.cells() * sizeof(float);
        const double gb_per_second = static_cast<double>(moved) / seconds / 1e9;
        const double on_the_bus =
            gb_per_second * operation.bus_factor(static_cast<double>(shape.ranks));
        reporter_.metrics(
            fmt::format("bytes={} {}_GBps={:.6g}", moved, operation.name, on_the_bus));
        if (gang_->job().rank == 0) {
            fmt::print("{:<14}{:>14}{:>14.1f}{:>12.3f}{:>12.3f}\n", operation.name, moved,
                       seconds * 1e6, gb_per_second, on_the_bus);
        }
    }

private:
    [[nodiscard]] Shape shape_of(std::size_t bytes) const {
        const std::size_t ranks = gang_->job().size;
        return {ranks, std::max<std::size_t>(1, bytes / sizeof(float) / ranks)};
    }

    /// Returns the seconds. The calls are queued back to back, as nccl-tests does it.
    double run(const Operation& operation, Shape shape, std::size_t times) {
        const Stopwatch stopwatch;
        for (std::size_t time = 0; time < times; ++time) {
            gang_->collectives().start(operation.collective, cells_, shape.cells());
        }
        gang_->collectives().finish();
        return stopwatch.seconds();
    }

    void warm_up_and_check(const Operation& operation, Shape shape) {
        const std::size_t rank = gang_->job().rank;
        std::vector<float> host(shape.cells());
        for (std::size_t i = 0; i < host.size(); ++i) host[i] = cell_of(rank, i);
        gang_->device().upload(host, cells_);
        run(operation, shape, 1);
        gang_->device().download(cells_, host);
        for (std::size_t i = 0; i < host.size(); ++i) {
            const bool is_defined =
                operation.collective != Collective::reduce_scatter || i / shape.per_rank == rank;
            if (!is_defined || host[i] == operation.expected(shape, i)) continue;
            throw std::runtime_error(fmt::format("{} gave {} in cell {} of {}, where {} is right",
                                                 operation.name, host[i], i, host.size(),
                                                 operation.expected(shape, i)));
        }
    }

    const Gang* gang_;
    std::size_t iterations_;
    float* cells_;
    std::size_t steps_ = 0;
    Reporter reporter_;
};

}  // namespace

int collectives(const Arguments& arguments) {
    const Options options(
        {{"min-bytes", "4096", "the first size; each next one is four times as large"},
         {"max-bytes", "16777216", "the last size"},
         {"iterations", "10", "timed calls at each size"},
         transport_option},
        arguments);
    const std::size_t largest = options.count("max-bytes", 1, most_bytes);
    const std::size_t smallest = std::min(largest, options.count("min-bytes", 1, most_bytes));
    const std::size_t iterations = options.count("iterations", 1, most_iterations);

    const Gang gang(options.job(), Precision::fp32);
    Benchmark benchmark(gang, iterations, largest);
    if (gang.job().rank == 0) {
        fmt::print("{:<14}{:>14}{:>14}{:>12}{:>12}\n", "operation", "bytes", "microseconds", "GB/s",
                   "bus GB/s");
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
