#pragma once

#include <map>
#include <string_view>

#include "policies/cluster/cluster.hpp"
#include "policies/core/time.hpp"

namespace berth::runtime {

/// How long each hardware thread of the node has worked since boot, for any process.
class BusyTime {
public:
    /// From the text of /proc/stat.
    explicit BusyTime(std::string_view proc_stat);

    [[nodiscard]] static BusyTime now();

    [[nodiscard]] CpuList cpus() const;
    [[nodiscard]] Seconds of(const CpuList& cpus) const;

private:
    std::map<int, Seconds> by_cpu_;
};

}  // namespace berth::runtime
