// The values in a line that a script printed for people: "loss=0.5", "Val Loss: 0.5", "loss 0.5",
// "Epoch 3/10" and dicts. It takes time in proportion to the line's length.
#pragma once

#include <string_view>

#include "runtime/reading/reading.hpp"

namespace berth::runtime {

/// Adds the line's values, up to any word that makes the rest a warning or an error. Returns false
/// if there is such a word.
bool read_printed_values(std::string_view line, Values& reading);

}  // namespace berth::runtime
