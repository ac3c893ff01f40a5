#pragma once

#include "analysis/pricing/site.hpp"
#include "launcher/config/toml_file.hpp"

namespace berth::launcher {

/// From a job file's [site], whose relative paths start at `base`.
[[nodiscard]] analysis::Site read_site(const Setting& table, const std::filesystem::path& base);

/// A site that has only that table's time zone, so that none of the table's files is read.
[[nodiscard]] analysis::Site time_zone_in(const Setting& table);

}  // namespace berth::launcher
