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
    std::string form;    ///< Empty if the name gives no form.
    std::string memory;  ///< Empty if the name gives no memory.

    /// Whether both name one model, and neither's form or memory contradicts the other's.
    [[nodiscard]] bool could_be(const DeviceName& other) const;

    /// Whether all that this name says holds for `device`, which is not a variant such as a Ti.
    [[nodiscard]] bool covers(const DeviceName& device) const;

    [[nodiscard]] std::size_t words() const;
};

}  // namespace berth::analysis
