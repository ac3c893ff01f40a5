#include "runtime/probing/profile_cache.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cmath>

#include <fmt/format.h>

#include "base/cache_folder.hpp"
#include "base/descriptor.hpp"
#include "policies/core/statistics.hpp"

namespace berth::runtime {
namespace {

constexpr Seconds day = 86400;

/// Not the bare UUID, under which the cache may hold rates measured on a cold GPU.
std::string rates_name(const Gpu& gpu) {
    return "warm-" + gpu.uuid;
}

std::string links_of(const Node& node) {
    return "links-" + node.name;
}

}  // namespace

ProfileCache::ProfileCache(const Environment& environment, Time now)
    : folder_(cache_folder(environment)), now_(now) {}

ProfileCache::Entry ProfileCache::read(const std::string& identity, Seconds oldest) const {
    if (!folder_) return {};
    std::string refused;
    Entry entry;
    for (const auto& [name, value] :
         parse_report_line(read_system_file(*folder_ / record::folder_name(identity)).value_or(""),
                           refused)
             .metrics) {
        if (std::isnormal(value) && value > 0) entry[name] = value;
    }
    return refused.empty() && std::abs(now_ - entry["time"]) <= oldest ? entry : Entry{};
}

/// Writes by way of a rename, since other runs may be reading and writing the same file.
void ProfileCache::write(const std::string& identity, const Entry& entry) const {
    if (!folder_) return;
    std::string line = fmt::format("time={:.0f}", now_);
    for (const auto& [name, value] : entry) line += fmt::format(" {}={}", name, value);
    std::error_code ignored;
    create_directories(*folder_, ignored);
    const std::filesystem::path draft = *folder_ / fmt::format(".draft-{}-{}", getpid(), now_);
    if (Descriptor::try_open(draft, O_WRONLY | O_CREAT | O_EXCL).write(line + "\n")) {
        rename(draft, *folder_ / record::folder_name(identity), ignored);
    }
    remove(draft, ignored);
}

std::optional<SlotRates> ProfileCache::rates_of(const Cluster& cluster) const {
    SlotRates rates;
    for (const Slot& slot : cluster.slots) {
        if (!slot.runs_built_ins()) {
            rates.add(std::nullopt);
            continue;
        }
        Entry entry = slot.gpu ? read(rates_name(*slot.gpu), day) : Entry{};
        const ProbeRates kept{entry["flops_per_second"], entry["bytes_per_second"]};
        if (kept.flops_per_second == 0 || kept.bytes_per_second == 0) return std::nullopt;
        rates.add(kept);
    }
    return rates;
}

void ProfileCache::keep(const Cluster& cluster, const SlotRates& rates) const {
    for (const SlotId slot : rates.ids()) {
        const auto& gpu = cluster.slots[slot].gpu;
        const auto& rate = rates[slot];
        if (gpu && rate) {
            write(rates_name(*gpu), {{"flops_per_second", rate->flops_per_second},
                                     {"bytes_per_second", rate->bytes_per_second}});
        }
    }
}

LinkCosts ProfileCache::link_costs_of(const Cluster& cluster) const {
    std::map<std::size_t, std::vector<double>> by_level;
    for (const Node& node : cluster.nodes) {
        const Entry entry = read(links_of(node), 30 * day);
        for (std::size_t level = node_level; level < most_levels; ++level) {
            if (const auto cost = entry.find(crossing_at(level)); cost != entry.end()) {
                by_level[level].push_back(cost->second);
            }
        }
    }
    LinkCosts costs;
    for (const auto& [level, of_nodes] : by_level) costs[level] = median(of_nodes);
    return costs;
}

void ProfileCache::keep(const Cluster& cluster, const LinkCosts& costs) const {
    if (costs.empty()) return;
    Entry entry;
    for (const auto& [level, cost] : costs) entry[crossing_at(level)] = cost;
    for (const Node& node : cluster.nodes) write(links_of(node), entry);
}

}  // namespace berth::runtime
