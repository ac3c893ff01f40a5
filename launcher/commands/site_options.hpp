// Every key of [site] is also an option, which wins over it.
#pragma once

#include <vector>

#include "analysis/pricing/site.hpp"
#include "launcher/commands/command_line.hpp"

namespace berth::launcher {

[[nodiscard]] std::vector<Option> with_site_options(std::vector<Option> options);

/// Throws InputError for a file that cannot be read.
[[nodiscard]] analysis::Site site_in(const CommandLine& line);

}  // namespace berth::launcher
