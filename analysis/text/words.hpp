// Figures and hardware as people read them. Only what is shown is rounded, and what is not a
// number is shown as "?".
#pragma once

#include <cstdint>
#include <string>

#include "policies/cluster/cluster.hpp"
#include "policies/core/time.hpp"

namespace berth::analysis {

/// `value` to three significant digits, or all of the whole ones: "1.23e-05", "0.0123", "4567".
[[nodiscard]] std::string rounded(double value);

/// A metric's value to four significant digits, or all of the whole ones: "0.9100", "12345".
[[nodiscard]] std::string metric_value(double value);

/// A duration as in "2.51 ms", "41.2 s", "3m07s" and "26h05m".
[[nodiscard]] std::string duration(Seconds seconds);

/// A percentage that is rounded down, so that a share that misses a target never seems to meet it.
[[nodiscard]] std::string percent(double share);

[[nodiscard]] std::string joules(double joules);
[[nodiscard]] std::string watt_hours(double kwh);
[[nodiscard]] std::string mass(double kilograms);
[[nodiscard]] std::string dollars(double usd);
[[nodiscard]] std::string gigabytes(std::uint64_t bytes);

/// A metric as in "loss=0.4213".
[[nodiscard]] std::string metric(std::string_view name, double value);

/// The cluster's devices as in "8 x NVIDIA H100 (85.5 GB), 2 x CPU slot".
[[nodiscard]] std::string describe_devices(const Cluster& cluster);

/// The GPU's name and memory.
[[nodiscard]] std::string describe_gpu(const Gpu& gpu);

/// Sorted slots as in "node1:0-3 node2:0,2".
[[nodiscard]] std::string slot_ranges(const Cluster& cluster, const Slots& sorted);

}  // namespace berth::analysis
