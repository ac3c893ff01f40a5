#pragma once

#include <string>
#include <vector>

#include "runtime/devices/hardware.hpp"
#include "runtime/meters/duty.hpp"
#include "runtime/meters/sampler.hpp"

namespace berth {

/// The identity of the estimate that stands in for processors with no meter.
inline constexpr const char* cpu_model_meter = "model";

/// Gives `sampler` the best meter for each part of a worker's duty, and only one. Returns warnings
/// where there is something to be done. `hardware` must outlive the sampler.
[[nodiscard]] std::vector<std::string> choose_meters(Sampler& sampler, const Hardware& hardware,
                                                     const MeterDuty& duty);

}  // namespace berth
