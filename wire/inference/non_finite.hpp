// JSON has no NaN or infinity, but Python's json module and Triton write them as bare words.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace berth::wire {

/// "NaN", "Infinity" or "-Infinity". Requires a number that is not finite.
[[nodiscard]] std::string_view word_for(double number);

/// Nothing if the word is none of those three.
[[nodiscard]] std::optional<double> non_finite_named(std::string_view word);

/// A text with a null in place of each of those words, so that a strict parser takes it.
class StrictJson {
public:
    /// The text must outlive this object.
    explicit StrictJson(std::string_view text);

    [[nodiscard]] std::string_view text() const { return rewritten_ ? *rewritten_ : given_; }

    /// The number that the null with that index stands for; nothing if it was null all along.
    [[nodiscard]] std::optional<double> number_at_null(std::size_t index) const;

private:
    std::string_view given_;
    std::optional<std::string> rewritten_;
    std::string initials_;  ///< The first letter of the word behind each null.
};

}  // namespace berth::wire
