#include "runtime/meters/rapl.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "runtime/base/descriptor.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

/// More than this from one zone is a reset or a fault, not a wrap.
constexpr double implausible_watts = 2000;

/// Judging power over less time than this would trip on the counter's own steps.
constexpr Seconds shortest_judged = 1;

std::optional<Microjoules> read_number(const std::filesystem::path& file) {
    return to_integer(trim(read_system_file(file).value_or("")));
}

/// Subzones are listed in this folder as well as inside their parents, so it does not recurse.
RaplZones zones_named(const std::filesystem::path& powercap, std::string_view prefix) {
    RaplZones zones;
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(powercap, absent)) {
        if (!entry.path().filename().string().starts_with(prefix)) continue;
        const RaplZone zone{
            entry.path(), std::string(trim(read_system_file(entry.path() / "name").value_or("")))};
        // "core" and "uncore" are parts of a package, and "psys" contains it. "dram" is neither.
        if (!zone.name.starts_with("package-") && !zone.is_dram()) continue;
        if (read_system_file(zone.folder / "energy_uj")) {
            zones.readable.push_back(zone);
        } else if (errno == EACCES) {
            zones.denied = true;
        }
    }
    std::ranges::sort(zones.readable, {}, &RaplZone::folder);
    return zones;
}

}  // namespace

RaplZones find_rapl_zones(const std::filesystem::path& sysfs_root) {
    const std::filesystem::path powercap = sysfs_root / "class/powercap";
    RaplZones zones = zones_named(powercap, "intel-rapl:");
    // The same packages by another route.
    if (zones.readable.empty()) zones.readable = zones_named(powercap, "intel-rapl-mmio:").readable;
    return zones;
}

RaplMeter::RaplMeter(const RaplZone& zone)
    : counter_file_(zone.folder / "energy_uj"),
      range_(read_number(zone.folder / "max_energy_range_uj")) {}

void RaplMeter::restart(Time /*now*/) {
    last_ = read_number(counter_file_);
}

std::optional<Reading> RaplMeter::read(const Window& window) {
    const auto now = read_number(counter_file_);
    if (!now) return std::nullopt;
    const auto before = std::exchange(last_, now);
    if (!before) return Reading{};
    const Microjoules energy = wrapped_difference(*before, *now, range_.value_or(0));
    if (energy < 0 ||
        energy > from_watts(implausible_watts, std::max(window.length(), shortest_judged))) {
        return Reading{};
    }
    return Reading{energy, ReadingSource::counter};
}

}  // namespace berth
