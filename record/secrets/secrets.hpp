// Finds the passwords, tokens and keys in a command or a log, by what they are called and by what
// they look like, so that the record can do without them. docs/security.md lists the forms.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace berth::record {

inline constexpr std::string_view secret_mask = "***";

/// Views into `text`, in order and without overlap.
[[nodiscard]] std::vector<std::string_view> secrets_in(std::string_view text);

/// Whether an option, a variable or a parameter of that name and value is a secret, or holds one.
[[nodiscard]] bool is_secret(std::string_view name, std::string_view value);

/// The text with a mask in place of each secret that is found in it, and of each of `known`.
[[nodiscard]] std::string masked(std::string_view text, const std::vector<std::string>& known = {});

/// What stands for a secret where different ones must be told apart, as in "hidden-0a1b2c3d".
[[nodiscard]] std::string alias_of(std::string_view secret);

}  // namespace berth::record
