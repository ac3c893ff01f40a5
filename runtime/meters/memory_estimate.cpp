// A model, for memory that has no meter. It covers only what the run holds, whether or not that is
// in use: memory draws most of its power just by being there.
#include "policies/accounting/dram_power.hpp"
#include "runtime/meters/choose_meters.hpp"
#include "runtime/meters/sources.hpp"

namespace berth::runtime {
namespace {

class MemoryEstimate final : public Meter {
public:
    explicit MemoryEstimate(double watts) : watts_(watts) {}

    void restart(Time /*now*/) override {}

    std::optional<Reading> read(const Window& window) override {
        return Reading{from_watts(watts_, window.length()), ReadingSource::estimated};
    }

    [[nodiscard]] std::string method() const override { return "memory estimate"; }

private:
    double watts_;
};

}  // namespace

void add_memory_estimate(MeterSearch& search) {
    if (search.has_memory || search.has_whole_node) return;
    const CpuList& held = search.duty->held_cpus;
    const double bytes = search.hardware->memory.held(static_cast<double>(held.size()) /
                                                      static_cast<double>(search.node_cpus.size()));
    if (bytes <= 0) return;
    record::MeterRow row = search.row(record::MeterKind::dram, memory_model_meter);
    row.idle_watts = dram_watts_per_gigabyte * bytes / (1U << 30U);
    search.sampler->add(std::make_unique<MemoryEstimate>(row.idle_watts), row, held);
    search.has_memory = true;
}

}  // namespace berth::runtime
