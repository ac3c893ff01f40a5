// How a sweep and a study's [space] spell their parameters' names and values.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "launcher/config/toml_file.hpp"

namespace berth::launcher {

/// A table's parameters in the file's order, each under its whole name. TOML reads
/// `model.hidden = ...` as a table "model", which `is_group` tells from a parameter's own table.
[[nodiscard]] std::vector<Setting> dotted_entries(
    const Setting& table, const std::function<bool(const Setting&)>& is_group);

/// What a job is given for the value: a scalar as it was typed, and a list as text that Hydra, JSON
/// and YAML all read as that list. Throws InputError.
[[nodiscard]] std::string parameter_text(const Setting& value);

}  // namespace berth::launcher
