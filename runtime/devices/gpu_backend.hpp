// What berth needs of a vendor's GPUs. Every call into a driver is behind this.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "policies/cluster/cluster.hpp"
#include "policies/scheduling/events.hpp"
#include "runtime/devices/answer.hpp"

namespace berth::runtime {

/// What can be asked of one physical GPU. Whatever is left out is unsupported.
struct GpuSensors {
    using Ask = std::function<Answer()>;
    static Answer unsupported() { return {}; }

    std::string driver;
    Ask microjoules = unsupported;
    Ask microwatts = unsupported;
    Ask limit_microwatts = unsupported;
    Ask busy_percent = unsupported;
    std::optional<double> rated_watts;

    /// When the answers were true. That is before `now` where another thread fetched them.
    std::function<Time(Time now)> known_until = [](Time now) { return now; };

    /// Leaves nothing to estimate from.
    void forbid_estimates() {
        limit_microwatts = unsupported;
        rated_watts.reset();
    }
};

/// What a GPU has been doing since the last call; nothing if the GPU does not report it.
using ReadActivity = std::function<std::optional<Utilisation>()>;

/// The run cannot determine which GPUs are its own, or cannot use them. The message has the remedy.
class GpuFault : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct GpuSearch {
    Environment environment;
    std::filesystem::path sysfs_root;
    std::string node;
    bool has_other_vendors = false;  ///< An earlier back end has found GPUs of its own.
};

struct GpuSurvey {
    std::vector<Gpu> usable;               ///< Without their `limit_watts` and `resting_watts`.
    std::vector<std::string> reachable;    ///< See Inventory::reachable_gpus.
    std::vector<std::string> board_uuids;  ///< All boards that can be metered.
    std::vector<std::string> set_aside;    ///< Why each given GPU that is unusable is so.
    std::vector<std::string> fit_for_mps;  ///< The UUIDs of those whose clients MPS keeps apart.
    std::string absence;                   ///< Why there is no driver to ask, if there is none.
};

class GpuBackend {
public:
    GpuBackend() = default;
    GpuBackend(const GpuBackend&) = delete;
    GpuBackend& operator=(const GpuBackend&) = delete;
    virtual ~GpuBackend() = default;

    /// The driver's name in messages.
    [[nodiscard]] virtual std::string driver() const = 0;

    /// Called once, before the rest. It may block, and throws GpuFault.
    [[nodiscard]] virtual GpuSurvey survey(const GpuSearch& search) = 0;

    // The next two do not block. The functions that they return do, and may outlive the back end.

    /// With `gpu_alone`, sensors that leave out the processor, or nothing if there are none such.
    [[nodiscard]] virtual std::optional<GpuSensors> sensors_of(const std::string& board_uuid,
                                                               bool gpu_alone) const = 0;

    /// Empty unless `uuid` is one of this back end's GPUs, and has counters of its own.
    [[nodiscard]] virtual ReadActivity activity_of(const std::string& uuid) const = 0;

    /// Rises as `survey` goes on, so that another thread can distinguish a slow driver from a hung
    /// one.
    [[nodiscard]] virtual std::uint64_t progress() const { return 0; }
};

[[nodiscard]] std::shared_ptr<GpuBackend> nvidia_backend();
[[nodiscard]] std::shared_ptr<GpuBackend> amd_backend();

}  // namespace berth::runtime
