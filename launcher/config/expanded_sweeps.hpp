// The sweeps that a submitted file read from CSV files, as a run keeps them for its later legs.
#pragma once

#include <map>
#include <string>

#include "launcher/config/sweep.hpp"

namespace berth::launcher {

/// By the name of the [[job]] table.
using ExpandedSweeps = std::map<std::string, Sweep>;

/// As lines of JSON; empty if there are none.
[[nodiscard]] std::string text_of(const ExpandedSweeps& sweeps);

/// Throws InputError.
[[nodiscard]] ExpandedSweeps parse_expanded_sweeps(const std::string& text);

}  // namespace berth::launcher
