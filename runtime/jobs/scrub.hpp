#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"

namespace berth::runtime {

/// `kept` has names, or their starts and a "*".
[[nodiscard]] bool is_kept(std::string_view name, const std::vector<std::string>& kept);

/// The environment without what mpirun, Slurm, torchrun or an outer berth put there. A job that saw
/// those would take berth's world for its own, or requeue the whole allocation. `kept` has the
/// exceptions.
[[nodiscard]] Environment scrubbed(const Environment& inherited,
                                   const std::vector<std::string>& kept = {});

}  // namespace berth::runtime
