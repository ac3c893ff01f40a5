// The processors' own energy counters, as Linux shows them under /sys/class/powercap.
#include <algorithm>
#include <cerrno>
#include <set>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "runtime/devices/sysfs.hpp"
#include "runtime/meters/counter_meter.hpp"
#include "runtime/meters/sources.hpp"

namespace berth::runtime {
namespace {

/// More than this from one zone is a reset or a fault, not a wrap.
constexpr double implausible_watts = 2000;

/// Judging power over less time than this would trip on the counter's own steps.
constexpr Seconds shortest_judged = 1;

/// The smallest range, 65 kJ, lasts about this long at 500 W, and a whole lap cannot be seen.
constexpr Seconds longest_trusted = 120;

struct Zone {
    std::filesystem::path folder;
    std::string name;

    [[nodiscard]] bool is_dram() const { return name == "dram"; }
};

class RaplMeter final : public CounterMeter {
public:
    explicit RaplMeter(const Zone& zone) : folder_(zone.folder) {}

    [[nodiscard]] std::string method() const override { return "RAPL"; }

private:
    Answer count(Time /*now*/) override { return number_in(folder_ / "energy_uj"); }

    std::optional<Microjoules> between(Microjoules before, Microjoules after,
                                       Seconds apart) override {
        const Microjoules range =
            after < before ? number_in(folder_ / "max_energy_range_uj").value.value_or(0) : 0;
        const Microjoules energy = wrapped_difference(before, after, range);
        if (energy < 0) {
            fail("its counter fell, and max_energy_range_uj does not explain it");
        } else if (apart > longest_trusted) {
            fail(fmt::format("it went unread for {:.0f} s, and may have wrapped unseen", apart));
        } else if (energy > from_watts(implausible_watts, std::max(apart, shortest_judged))) {
            fail(fmt::format("its counter jumped, implying over {} W", implausible_watts));
        } else {
            return energy;
        }
        return std::nullopt;
    }

    std::filesystem::path folder_;
};

struct Zones {
    std::vector<Zone> readable;
    std::vector<Zone> denied;  ///< The zones that only root may read.

    [[nodiscard]] bool can_read(const std::string& name) const {
        return std::ranges::count(readable, name, &Zone::name) > 0;
    }
};

/// Subzones are listed in this folder as well as inside their parents, so the search does not
/// recurse.
Zones zones_named(const std::filesystem::path& powercap, std::string_view prefix) {
    Zones zones;
    for (const std::filesystem::path& folder : entries_of(powercap, prefix)) {
        const Zone zone{folder, text_in(folder / "name")};
        // "core" and "uncore" are parts of a package, and "psys" contains it. "dram" is neither.
        if (!zone.name.starts_with("package-") && !zone.is_dram()) continue;
        if (read_system_file(folder / "energy_uj")) {
            zones.readable.push_back(zone);
        } else if (errno == EACCES) {
            zones.denied.push_back(zone);
        }
    }
    return zones;
}

Zones find_zones(const std::filesystem::path& powercap) {
    Zones zones = zones_named(powercap, "intel-rapl:");
    // The MMIO zones show the same hardware by another route.
    std::vector<Zone> twins = zones_named(powercap, "intel-rapl-mmio:").readable;
    std::erase_if(twins, [&](const Zone& twin) { return zones.can_read(twin.name); });
    for (const Zone& twin : twins) {
        zones.readable.push_back(twin);
        std::erase_if(zones.denied, [&](const Zone& zone) { return zone.name == twin.name; });
    }
    return zones;
}

/// AMD has one counter a socket, which some kernels show once for each die.
void keep_one_die_a_socket(std::vector<Zone>& zones) {
    std::set<std::string> sockets;
    std::erase_if(zones, [&](const Zone& zone) {
        return !zone.is_dram() &&
               !sockets.insert(zone.name.substr(0, zone.name.find("-die-"))).second;
    });
}

}  // namespace

void add_rapl_meters(MeterSearch& search) {
    const std::filesystem::path powercap = search.hardware->sysfs_root / "class/powercap";
    Zones zones = find_zones(powercap);
    const auto is_metered = [&](const Zone& zone) {
        return zone.is_dram() ? search.has_memory : search.has_processors;
    };
    std::erase_if(zones.readable, is_metered);
    std::erase_if(zones.denied, is_metered);
    if (names_device("AMD", search.hardware->inventory.cpu_model)) {
        keep_one_die_a_socket(zones.readable);
    }

    for (const Zone& zone : zones.readable) {
        (zone.is_dram() ? search.has_memory : search.has_processors) = true;
        search.sampler->add(
            std::make_unique<RaplMeter>(zone),
            search.row(zone.is_dram() ? record::MeterKind::dram : record::MeterKind::cpu,
                       fmt::format("{} {}", zone.folder.filename().string(), zone.name)),
            search.node_cpus);
    }
    if (zones.denied.empty() || search.has_whole_node) return;
    // The warning names no node, so that a whole cluster gives one warning.
    search.warnings.push_back(fmt::format(
        "only root may read {}; an administrator can grant read access to {}/*/energy_uj",
        search.has_processors ? "some of the RAPL meters, so their energy is not measured"
                              : "the RAPL meters, so the processors' energy is estimated",
        powercap.string()));
}

}  // namespace berth::runtime
