// What berth would find on this machine, looked for as a run would.
#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"

namespace berth::launcher {

struct Finding {
    std::string part;
    std::string found;   ///< Or what lacking it means.
    std::string remedy;  ///< Empty if all is well.
    bool is_essential = false;
};

[[nodiscard]] std::vector<Finding> examine_software(const Environment& environment);

struct HardwareFindings {
    std::vector<Finding> findings;
    std::vector<std::string> warnings;  ///< That a run would give. Each has its own remedy.
};

[[nodiscard]] HardwareFindings examine_hardware(const Environment& environment);

}  // namespace berth::launcher
