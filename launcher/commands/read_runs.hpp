// What `report` and `results` have in common: several runs in, and one text out.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/costs/run_costs.hpp"

namespace berth::launcher {

/// A copy of a run is counted once, with a warning.
[[nodiscard]] std::vector<analysis::RunCosts> read_runs(const std::vector<std::string>& paths,
                                                        const analysis::Site& overrides,
                                                        analysis::Steps steps);

/// Those who may not read the runs may not read the file either.
void write_about_runs(std::span<const analysis::RunCosts> runs, const std::filesystem::path& file,
                      std::string_view text);

}  // namespace berth::launcher
