#pragma once

#include <optional>
#include <string>
#include <tuple>

namespace berth::runtime {

/// One change to the environment that a rank inherits.
struct Variable {
    std::string name;
    std::optional<std::string> value;  ///< None removes the variable.

    static auto fields(auto& self) { return std::tie(self.name, self.value); }
};

}  // namespace berth::runtime
