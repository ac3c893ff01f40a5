// A name as a template's argument. A header declares a function template over names, and a table
// lists some; each is then defined in a file of its own, so that one line adds it to the program.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace berth {

template <std::size_t Size>
struct Name {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): that is the type of a literal
    constexpr Name(const char (&literal)[Size]) { std::ranges::copy(literal, letters.begin()); }

    [[nodiscard]] constexpr std::string_view text() const { return {letters.data(), Size - 1}; }

    std::array<char, Size> letters{};
};

}  // namespace berth
