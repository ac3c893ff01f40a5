// Enums whose values have names in files, flags and the record.
// An enum joins by declaring `names_of(Enum)` beside itself, with the names in the values' order.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace berth {

template <typename Enum>
concept Named = requires(Enum value) { names_of(value); };

template <Named Enum>
[[nodiscard]] constexpr std::string_view name_of(Enum value) {
    return names_of(value).at(static_cast<std::size_t>(value));
}

template <Named Enum>
[[nodiscard]] constexpr std::optional<Enum> from_name(std::string_view name) {
    constexpr auto names = names_of(Enum{});
    for (std::size_t i = 0; i < names.size(); ++i) {
        if (names[i] == name) return static_cast<Enum>(i);
    }
    return std::nullopt;
}

}  // namespace berth
