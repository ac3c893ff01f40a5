// What berth would find on this machine, looked for as a run would.
#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"

namespace berth::launcher {

struct Finding {
    std::string part;
    std::string found;   ///< What was found, or else what its absence means.
    std::string remedy;  ///< Empty if all is well.
    bool is_essential = false;
};

[[nodiscard]] std::vector<Finding> examine_software(const Environment& environment);

struct HardwareFindings {
    std::vector<Finding> findings;
    std::vector<std::string>
        warnings;  ///< The warnings that a run would give, with their remedies.
};

[[nodiscard]] HardwareFindings examine_hardware(const Environment& environment);

}  // namespace berth::launcher
