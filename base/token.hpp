#pragma once

#include <random>
#include <string>

#include <fmt/format.h>

namespace berth::inline base {

/// 128 bits that nobody can guess, in hexadecimal.
[[nodiscard]] inline std::string new_token() {
    std::random_device entropy;
    return fmt::format("{:08x}{:08x}{:08x}{:08x}", entropy(), entropy(), entropy(), entropy());
}

}  // namespace berth::inline base
