#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace berth::inline base {

/// What to do about a word that is none of `known`: `did you mean "ranks"?` if one is near, or
/// else a list of them.
[[nodiscard]] std::string suggest(std::string_view word, const Words& known);

/// Whether one letter added, dropped, changed or swapped with its neighbour gives `known`.
[[nodiscard]] bool is_one_slip_from(std::string_view word, std::string_view known);

/// A user's text in quotes, fit for a one-line message.
[[nodiscard]] std::string in_quotes(std::string_view text);

}  // namespace berth::inline base
