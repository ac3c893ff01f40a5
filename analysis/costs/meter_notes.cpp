#include "analysis/costs/meter_notes.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>

#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "policies/accounting/dram_power.hpp"

namespace berth::analysis {
namespace {

/// A GPU's counter moves about ten times a second.
constexpr Seconds shortest_resolved = 1;

std::string describe_meter(const record::MeterRow& meter) {
    if (is_memory_estimate(meter)) {
        return fmt::format("memory estimated at {} W a GiB held (Cloud Carbon Footprint's figure)",
                           dram_watts_per_gigabyte);
    }
    if (meter.identity == "model") return "processors estimated at " + meter.method;
    constexpr std::array parts{"GPUs", "processors", "memory", "the rest of each node"};
    return fmt::format("{} from {}", parts.at(index_of(meter.kind)), meter.method);
}

/// What the meters of one node count between them.
struct Coverage {
    bool has_processors = false;
    bool has_memory = false;
    bool has_rest = false;

    /// Processors with no meter of their own share a module, and its memory, with the GPU.
    [[nodiscard]] bool counts_memory() const { return has_memory || has_rest || !has_processors; }
};

std::map<std::pair<LegId, std::string>, Coverage> coverage_by_node(const RunCosts& costs) {
    std::map<std::pair<LegId, std::string>, Coverage> nodes;
    for (const record::MeterRow& meter : costs.energy.meters) {
        if (!is_described(meter)) continue;
        Coverage& node = nodes[{meter.leg, meter.node}];
        const bool is_grace =
            meter.identity.starts_with("Grace Power") || meter.identity.starts_with("Module Power");
        node.has_processors |= meter.kind == record::MeterKind::cpu;
        node.has_memory |= meter.kind == record::MeterKind::dram || is_grace;
        node.has_rest |= meter.kind == record::MeterKind::rest;
    }
    return nodes;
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

std::string describe_missing_estimate(const Footprint& estimate) {
    if (std::isnan(estimate.energy_kwh)) {
        return "the record holds nothing from which to estimate what is missing";
    }
    return fmt::format(
        "a budget also counts what is missing, estimated here at {} kWh from each meter's past or "
        "its rated power",
        rounded(estimate.energy_kwh));
}

void note_what_is_not_held(const RunCosts& costs, std::vector<Assumption>& notes) {
    bool shares_gpus = false;
    bool shares_nodes = false;
    for (const MeterScope& meter : costs.energy.scopes) {
        (meter.is_gpu ? shares_gpus : shares_nodes) |= !meter.is_wholly_held();
    }
    if (shares_gpus) {
        notes.push_back({"not held",
                         "the parts of GPUs that are not the run's, by their share of the board; "
                         "left out of every total"});
    }
    if (shares_nodes) {
        notes.push_back({"not held",
                         "the cores that are not the run's, with their idle power and other "
                         "processes' load; left out of every total"});
    }
}

}  // namespace

std::vector<std::string> meter_methods(const RunCosts& costs) {
    std::set<std::string> methods;
    for (const record::MeterRow& meter : costs.energy.meters) {
        if (!meter.method.empty()) methods.insert(describe_meter(meter));
    }
    return {methods.begin(), methods.end()};
}

std::string parts_not_metered(const RunCosts& costs) {
    const auto nodes = coverage_by_node(costs);
    bool counts_memory = true;
    bool counts_rest = !nodes.empty();
    for (const auto& [name, node] : nodes) {
        counts_memory &= node.counts_memory();
        counts_rest &= node.has_rest;
    }
    if (counts_rest) return "";
    return fmt::format("{}fans, network, disks and power-supply loss",
                       counts_memory ? "" : "memory, ");
}

std::vector<Assumption> meter_notes(const RunCosts& costs) {
    std::vector<Assumption> notes{{"energy", amounts_in(costs.total.energy.total())}};
    if (costs.total.energy.total().missing_seconds > 0) {
        notes.push_back({"energy", describe_missing_estimate(costs.energy.missing_estimate)});
    }
    for (std::string& method : meter_methods(costs)) notes.push_back({"energy", std::move(method)});
    if (costs.total.energy.gpu.estimated > 0) {
        notes.push_back({"energy",
                         "a GPU that reports no power is estimated from its limit or rating, and "
                         "one that is shared is split by reservation"});
    }
    const auto coarse = std::ranges::count_if(costs.jobs, [](const Charge& job) {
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
    std::set<std::string_view> unrested;
    for (const MeterScope& meter : costs.energy.scopes) {
        if (!meter.follows_cpu_time || meter.idle_watts) continue;
        unrested.insert(meter.is_wholly_held() ? "is not separated, and follows CPU time"
                                               : "is estimated from their load");
    }
    for (const std::string_view outcome : unrested) {
        notes.push_back(
            {"idle",
             fmt::format("some processors were never at rest, so their idle power {}", outcome)});
    }
    note_what_is_not_held(costs, notes);
    if (const std::string parts = parts_not_metered(costs); !parts.empty()) {
        notes.push_back({"not counted", parts});
    }
    return notes;
}

}  // namespace berth::analysis
