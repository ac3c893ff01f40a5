// Which model a device is, from its name as a driver, a table or a user spells it.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace berth::analysis {

/// "NVIDIA A100-SXM4-80GB" is the model {a100}, in the form sxm4, with 80 GB.
struct DeviceName {
    /// Brands are dropped, and so is the profile of a MIG device.
    explicit DeviceName(std::string_view name);

    std::set<std::string> model;
    std::string form;    ///< Empty if it is not said.
    std::string memory;  ///< The same.

    /// Of one model, and with no form or memory that contradicts the other's.
    [[nodiscard]] bool could_be(const DeviceName& other) const;

    /// Whether all that it says holds for `device`, and that is not a variant such as a Ti.
    [[nodiscard]] bool covers(const DeviceName& device) const;

    [[nodiscard]] std::size_t words() const;
};

}  // namespace berth::analysis
