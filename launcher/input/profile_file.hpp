// A profile: a table of scores, with a row a slot and a score_<class> column a class.
#pragma once

#include <filesystem>

#include "policies/cluster/profile.hpp"

namespace berth {

/// Throws InputError.
[[nodiscard]] Profile read_profile(const std::filesystem::path& path);

}  // namespace berth
