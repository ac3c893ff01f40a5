// The parsers that berth wrote, each as a function of any bytes. One may refuse its input in its
// own way; any other exception, and any broken promise, is a fault.
#pragma once

#include <span>
#include <string_view>

namespace berth::testing {

struct FuzzTarget {
    std::string_view name;  ///< Of its folder in corpus/ too.
    void (*run)(std::string_view bytes);
};

[[nodiscard]] std::span<const FuzzTarget> fuzz_targets();

}  // namespace berth::testing
