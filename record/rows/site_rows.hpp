// The tables that hold a leg's prices and carbon intensities, for a report to apply.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>

#include "record/rows/leg_rows.hpp"

namespace berth::record {

/// One key of the job file's [site], kept as text for the report to apply.
struct SiteRow {
    static constexpr std::string_view table = "site";
    std::string setting;
    std::string value;
    LegId leg{};

    static void columns(auto& row, auto column) {
        column("leg", row.leg);
        column("setting", row.setting);
        column("value", row.value);
    }
};

}  // namespace berth::record
