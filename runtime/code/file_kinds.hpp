// Which files are code, by their names. Jobs write settings too, such as hparams.yaml, so a file of
// settings is code only if something says that it is read.
#pragma once

#include <string_view>

#include "base/text.hpp"

namespace berth::runtime {

/// Without their dots.
[[nodiscard]] const Words& source_endings();
[[nodiscard]] const Words& settings_endings();

[[nodiscard]] bool is_source_file(std::string_view path);

/// JSON mostly holds data or results, so its path must speak of settings.
[[nodiscard]] bool is_settings_file(std::string_view path);

[[nodiscard]] bool speaks_of_settings(std::string_view text);
[[nodiscard]] bool speaks_of_output(std::string_view text);

}  // namespace berth::runtime
