// What a name or a value alone says of being a secret. In machine learning most tokens and keys
// are not: --max-tokens, --pad-token and --label-key must stay readable.
#pragma once

#include <cstdint>
#include <string_view>

namespace berth::record {

enum class Secrecy : std::uint8_t {
    none,
    possible,  ///< The value decides, as for --key.
    likely,    ///< A secret unless the value is short, as a token of a vocabulary is.
    sure,
};

/// Judges the name of an option, a variable, a header or a parameter, in any spelling.
[[nodiscard]] Secrecy secrecy_of(std::string_view name);

/// Whether that value is a secret under a name of that secrecy.
[[nodiscard]] bool fits(Secrecy secrecy, std::string_view value);

/// Long, and with digits among its letters.
[[nodiscard]] bool looks_random(std::string_view word);

/// Whether the word starts as the keys of a well-known service do.
[[nodiscard]] bool is_issued_key(std::string_view word);

}  // namespace berth::record
