#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "policies/simulation/study_simulator.hpp"

namespace berth::launcher {

/// A table with a `loss`, or `loss_1` and so on, and perhaps a `cost`. All its other columns but
/// `id` and `test_loss` are parameters. `logarithmic` names some between commas; without it, those
/// are that are spread more evenly so. Throws InputError.
[[nodiscard]] TrialTable read_trial_table(const std::filesystem::path& path,
                                          const std::optional<std::string>& logarithmic);

}  // namespace berth::launcher
