#include "launcher/report/meter_notes.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "launcher/output/words.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

/// A GPU's counter moves about ten times a second.
constexpr Seconds shortest_resolved = 1;

std::string describe_meter(const MeterRow& meter) {
    if (meter.identity == "model") return "processors estimated at " + meter.method;
    constexpr std::array parts{"GPUs", "processors", "memory", "the rest of each node"};
    return fmt::format("{} from {}", parts.at(index_of(meter.kind)), meter.method);
}

bool every_node_has(const Bill& bill, MeterKind kind) {
    std::set<std::pair<LegId, std::string>> metered;
    for (const MeterRow& meter : bill.energy.meters) {
        if (meter.kind == kind) metered.emplace(meter.leg, meter.node);
    }
    return std::ranges::all_of(bill.summary.slots, [&](const SlotRow& slot) {
        return metered.contains({slot.leg, slot.node});
    });
}

std::string amounts_in(const Energy& total) {
    const std::string known =
        fmt::format("{} measured and {} estimated", joules(to_joules(total.measured)),
                    joules(to_joules(total.estimated)));
    if (total.missing_seconds == 0) return known + "; none missing";
    return fmt::format(
        "{}; meters gave no reading for {}, so figures marked \"missing\" are too low", known,
        duration(total.missing_seconds));
}

}  // namespace

std::vector<std::string> meter_methods(const Bill& bill) {
    std::set<std::string> methods;
    for (const MeterRow& meter : bill.energy.meters) {
        if (!meter.method.empty()) methods.insert(describe_meter(meter));
    }
    return {methods.begin(), methods.end()};
}

std::string parts_not_metered(const Bill& bill) {
    if (every_node_has(bill, MeterKind::rest)) return "";
    return fmt::format("{}fans, network, disks and power-supply loss",
                       every_node_has(bill, MeterKind::dram) ? "" : "memory, ");
}

std::vector<Assumption> meter_notes(const Bill& bill) {
    std::vector<Assumption> notes{{"energy", amounts_in(bill.total.energy.total())}};
    for (std::string& method : meter_methods(bill)) notes.push_back({"energy", std::move(method)});
    if (bill.total.energy.gpu.estimated > 0) {
        notes.push_back({"energy",
                         "a GPU that reports no power is estimated from its limit or rating, and "
                         "one that is shared is split by reservation"});
    }
    const auto coarse = std::ranges::count_if(bill.jobs, [](const Charge& job) {
        return job.seconds < shortest_resolved && job.energy.gpu.total() > 0;
    });
    if (coarse > 0) {
        notes.push_back(
            {"energy", fmt::format("low resolution for {} that held a GPU for under 1 s",
                                   counted(static_cast<std::size_t>(coarse), "job"))});
    }

    notes.push_back(
        {"idle",
         "what no job is charged for: slots that none held, other processes, and berth itself"});
    if (std::ranges::any_of(bill.energy.meters, [](const MeterRow& meter) {
            return (meter.kind == MeterKind::cpu || meter.kind == MeterKind::dram) &&
                   !std::isfinite(meter.idle_watts);
        })) {
        notes.push_back({"idle",
                         "some processors were never at rest, so their idle power is not "
                         "separated, and follows CPU time"});
    }
    if (const std::string parts = parts_not_metered(bill); !parts.empty()) {
        notes.push_back({"not counted", parts});
    }
    return notes;
}

}  // namespace berth
