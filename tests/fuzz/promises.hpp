#pragma once

#include <stdexcept>

namespace berth::testing {

inline void require(bool promise, const char* what) {
    if (!promise) throw std::logic_error(what);
}

/// Returns whether the input was taken.
template <typename Refusal>
bool is_taken(const auto& read) {
    try {
        read();
        return true;
    } catch (const Refusal&) {
        return false;
    }
}

}  // namespace berth::testing
