// The processor's own energy counters, as Linux shows them under /sys/class/powercap.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/meters/meter.hpp"

namespace berth {

struct RaplZone {
    std::filesystem::path folder;
    std::string name;

    [[nodiscard]] bool is_dram() const { return name == "dram"; }
};

struct RaplZones {
    std::vector<RaplZone> readable;
    bool denied = false;  ///< Some zone is there, but only for root.
};

/// The packages and their memory, and no zone that contains one of those or is contained in one.
[[nodiscard]] RaplZones find_rapl_zones(const std::filesystem::path& sysfs_root);

class RaplMeter final : public Meter {
public:
    explicit RaplMeter(const RaplZone& zone);

    void restart(Time now) override;
    std::optional<Reading> read(const Window& window) override;

private:
    std::filesystem::path counter_file_;
    std::optional<Microjoules> range_;
    std::optional<Microjoules> last_;
};

}  // namespace berth
