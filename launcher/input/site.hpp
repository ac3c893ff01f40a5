// What a site pays and emits. A run keeps these as they were given, and a report applies them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "policies/accounting/footprint.hpp"
#include "runtime/record/rows.hpp"

namespace berth {

class Setting;

struct Site {
    std::optional<double> pue;
    std::optional<std::string> carbon;
    std::optional<double> electricity_usd_per_kwh;
    std::optional<std::string> cloud_prices_file;
    std::string cloud_prices_table;  ///< That file's text, so that the record stands alone.

    /// From a job file's [site], whose relative paths start at `base`.
    [[nodiscard]] static Site read(const Setting& table, const std::filesystem::path& base);

    [[nodiscard]] static Site from_rows(const std::vector<SiteRow>& rows);
    [[nodiscard]] std::vector<SiteRow> rows() const;

    /// The site's own, or else the built-in ones.
    [[nodiscard]] std::vector<CloudPrice> cloud_prices() const;
};

}  // namespace berth
