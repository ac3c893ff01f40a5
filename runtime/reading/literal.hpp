// Dicts and lists as Python prints them, of which JSON is nearly a subset. No JSON library reads
// what scripts write: single quotes, NaN, `tensor(0.5)` and `np.float32(0.5)`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/reading/reading.hpp"

namespace berth::runtime {

/// Only numbers are kept. A number in quotes is one too, as the Trainer prints them so.
struct Literal {
    enum class Kind : std::uint8_t { other, number, dict, list };

    Kind kind{};
    std::string key;  ///< In the dict that holds it.
    double number = 0;
    std::vector<Literal> items;

    /// Adds a dict's numbers. Those of a dict within it are named as in "val.loss".
    void add_numbers_to(Values& reading, const std::string& prefix = "") const;
};

/// Takes the literal that `text` starts with off it. If there is none, `text` is left at the fault,
/// and so is empty if the literal is only incomplete.
[[nodiscard]] std::optional<Literal> take_literal(std::string_view& text);

/// Takes a number, "nan" or "inf" off the start of `text`, whatever follows it.
[[nodiscard]] std::optional<double> take_number(std::string_view& text);

}  // namespace berth::runtime
