// Measurements that outlive a run, in $XDG_CACHE_HOME/berth: a small file for each GPU, by its
// UUID, and for each node's links, by its name. CPU slots are not kept, since their speed depends
// on who else is on the node. A cache that cannot be read or written is simply not used.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "base/environment.hpp"
#include "policies/cluster/interconnect.hpp"
#include "runtime/probing/probing.hpp"

namespace berth::runtime {

class ProfileCache {
public:
    ProfileCache(const Environment& environment, Time now);

    /// Nothing unless every slot that has a probe is a GPU that was measured in the last day.
    [[nodiscard]] std::optional<SlotRates> rates_of(const Cluster& cluster) const;
    void keep(const Cluster& cluster, const SlotRates& rates) const;

    /// The median over the nodes whose links were measured in the last month.
    [[nodiscard]] LinkCosts link_costs_of(const Cluster& cluster) const;
    void keep(const Cluster& cluster, const LinkCosts& costs) const;

private:
    using Entry = std::map<std::string, double>;

    [[nodiscard]] Entry read(const std::string& identity, Seconds oldest) const;
    void write(const std::string& identity, const Entry& entry) const;

    std::optional<std::filesystem::path> folder_;
    Time now_;
};

}  // namespace berth::runtime
