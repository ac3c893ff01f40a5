#include "launcher/report/meter_notes.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "launcher/output/words.hpp"

namespace berth {
namespace {

std::string describe_meter(const MeterRow& meter) {
    if (meter.identity == "model") return "processors estimated at " + meter.method;
    const char* part = meter.kind == MeterKind::gpu ? "GPUs" : "memory";
    return fmt::format("{} from {}", meter.kind == MeterKind::cpu ? "processors" : part,
                       meter.method);
}

}  // namespace

std::vector<Assumption> meter_notes(const RunSummary& run) {
    const Energy total = run.total.total();
    std::string amounts =
        fmt::format("{} measured and {} estimated", joules(to_joules(total.measured)),
                    joules(to_joules(total.estimated)));
    if (total.missing_seconds > 0) {
        amounts += fmt::format(
            "; meters gave no reading for {}, so figures marked \"missing\" are too low",
            duration(total.missing_seconds));
    }
    std::vector<Assumption> notes{{"energy", amounts}};

    std::set<std::string> methods;
    for (const MeterRow& meter : run.meters) {
        if (!meter.method.empty()) methods.insert(describe_meter(meter));
    }
    for (const std::string& method : methods) notes.push_back({"energy", method});
    if (run.total.gpu.estimated > 0) {
        notes.push_back({"energy",
                         "a GPU that reports no power is estimated at its power limit, and a MIG "
                         "device at its share of the GPU"});
    }

    const bool knows_idle_power = std::ranges::all_of(run.meters, [](const MeterRow& meter) {
        return meter.kind == MeterKind::gpu || std::isfinite(meter.idle_watts);
    });
    notes.push_back(
        {"idle",
         "what no job is charged for: slots that none held, other processes, and berth itself"});
    if (!knows_idle_power) {
        notes.push_back({"idle",
                         "some processors were never at rest, so their idle power is not "
                         "separated, and follows CPU time"});
    }

    const bool has_memory = std::ranges::count(run.meters, MeterKind::dram, &MeterRow::kind) > 0;
    notes.push_back(
        {"not counted", fmt::format("{}fans, network, disks and power-supply loss; embodied carbon",
                                    has_memory ? "" : "memory, ")});
    return notes;
}

}  // namespace berth
