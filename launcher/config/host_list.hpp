#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/input/text_file.hpp"

namespace berth::launcher {

/// Expands the lists of one file, which share its limits.
class HostLists {
public:
    /// Slurm's short form, in which "gpu[01-02,7],head" is gpu01, gpu02, gpu7 and head. Throws
    /// InputError for a list that is malformed or goes past the limits.
    [[nodiscard]] std::vector<std::string> expand(std::string_view list, const Where& where);

private:
    std::size_t names_ = 0;
    std::size_t bytes_ = 0;
};

}  // namespace berth::launcher
