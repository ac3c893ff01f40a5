#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/devices/hardware.hpp"
#include "runtime/meters/duty.hpp"
#include "runtime/meters/sampler.hpp"

namespace berth::runtime {

/// The identities of the estimates that stand in for processors and memory with no meter.
inline constexpr const char* cpu_model_meter = "model";
inline constexpr const char* memory_model_meter = "memory model";

/// Gives the sensors that a GPU's meter is to read in place of the driver's own.
using RelaySensors = std::function<GpuSensors(const GpuSensors&)>;

/// Gives `sampler` the best meter for each part of a worker's duty, and only one. Returns warnings
/// where there is something to be done. `hardware` must outlive the sampler.
[[nodiscard]] std::vector<std::string> choose_meters(Sampler& sampler, const Hardware& hardware,
                                                     const MeterDuty& duty,
                                                     const RelaySensors& relay);

}  // namespace berth::runtime
