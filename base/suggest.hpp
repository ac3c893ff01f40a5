#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace berth::inline base {

using Words = std::vector<std::string_view>;

/// What to do about a word that is none of `known`: `did you mean "ranks"?` if one is near, or
/// else a list of them.
[[nodiscard]] std::string suggest(std::string_view word, const Words& known);

[[nodiscard]] bool is_one_slip_from(std::string_view word, std::string_view known);

/// A user's text in quotes, fit for a one-line message.
[[nodiscard]] std::string in_quotes(std::string_view text);

}  // namespace berth::inline base
