#pragma once

#include <string>
#include <vector>

#include "runtime/devices/hardware.hpp"
#include "runtime/meters/sampler.hpp"

namespace berth {

/// Meters for the GPUs with these UUIDs.
void add_gpu_meters(Sampler& sampler, const Hardware& hardware,
                    const std::vector<std::string>& uuids);

/// The node's RAPL zones or, if none can be read, an estimate for the `held` threads alone: the
/// rest of a shared node is someone else's. Returns a warning if there is something to be done.
[[nodiscard]] std::optional<std::string> add_host_meters(Sampler& sampler, const Hardware& hardware,
                                                         const CpuList& held);

}  // namespace berth
