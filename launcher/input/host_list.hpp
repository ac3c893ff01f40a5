#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launcher/input/text_file.hpp"

namespace berth {

/// Slurm's short form, in which "gpu[01-02,7],head" is gpu01, gpu02, gpu7 and head. Throws
/// InputError for one that is malformed or has more than a million names.
[[nodiscard]] std::vector<std::string> expand_host_list(std::string_view list, const Where& where);

}  // namespace berth
