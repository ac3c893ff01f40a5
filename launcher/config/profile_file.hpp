// A profile: a table with a row a slot, and a score_<class> column a class.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "policies/cluster/profile.hpp"

namespace berth::launcher {

enum class ProfileUse : std::uint8_t {
    scores_only,    ///< Rows that match no slot are spare.
    whole_cluster,  ///< Each row is a slot, so each must say which node it is on.
};

/// Throws InputError.
[[nodiscard]] Profile read_profile(const std::filesystem::path& path,
                                   ProfileUse use = ProfileUse::scores_only);

/// The CSV has an optional column only if the profile has a value for it.
[[nodiscard]] std::string profile_as_csv(const Profile& profile);

}  // namespace berth::launcher
