// The tables that hold a leg's prices and carbon intensities, for a report to apply.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "record/rows/leg_rows.hpp"

namespace berth::record {

/// After a setting's name, for the row that holds the text of the file which the setting names.
inline constexpr std::string_view file_text_suffix = "_table";

/// One key of the job file's [site], kept as text for the report to apply.
struct SiteRow {
    static constexpr std::string_view table = "site";
    std::string setting;
    std::string value;
    LegId leg{};

    [[nodiscard]] bool holds_a_file() const { return setting.ends_with(file_text_suffix); }
    static void columns(auto& row, auto column) {
        column("leg", row.leg);
        column("setting", row.setting);
        column("value", row.value);
    }
};

}  // namespace berth::record
