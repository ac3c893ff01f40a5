// A model, for processors that have no meter. It covers only the threads that the run holds: the
// rest of a shared node is someone else's.
#include <fmt/format.h>

#include "runtime/meters/choose_meters.hpp"
#include "runtime/meters/sources.hpp"

namespace berth::runtime {
namespace {

constexpr CpuPowerModel model;

class CpuEstimate final : public Meter {
public:
    explicit CpuEstimate(double threads) : threads_(threads) {}

    void restart(Time /*now*/) override {}

    std::optional<Reading> read(const Window& window) override {
        return Reading{model.energy(threads_, window.length(), window.busy_seconds),
                       ReadingSource::estimated};
    }

    [[nodiscard]] std::string method() const override {
        return fmt::format(
            "{} W a thread when idle to {} W when busy (Cloud Carbon Footprint's averages)",
            model.idle_watts_per_thread, model.busy_watts_per_thread);
    }

private:
    double threads_;
};

}  // namespace

void add_cpu_estimate(MeterSearch& search) {
    const CpuList& cpus = search.has_processors ? search.cpus_left_over : search.duty->held_cpus;
    if (cpus.empty() || search.has_whole_node) return;
    const auto threads = static_cast<double>(cpus.size());
    record::MeterRow row = search.row(record::MeterKind::cpu, cpu_model_meter);
    row.idle_watts = model.idle_watts_per_thread * threads;
    search.sampler->add(std::make_unique<CpuEstimate>(threads), row, cpus);
    search.has_processors = true;
}

}  // namespace berth::runtime
