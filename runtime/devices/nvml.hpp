// NVIDIA's management library, opened at run time so that berth links nothing of CUDA's.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "policies/cluster/cluster.hpp"
#include "runtime/devices/answer.hpp"

namespace berth {

class Nvml {
public:
    using Device = struct OpaqueDevice*;

    /// Null where there is no NVIDIA driver or GPU. Throws if there is one that does not work.
    [[nodiscard]] static std::unique_ptr<Nvml> open(const std::string& library);

    Nvml(const Nvml&) = delete;
    Nvml& operator=(const Nvml&) = delete;
    ~Nvml();

    /// Those that this process may open, in PCI order, each with its index in that order as its
    /// `cuda_name`. NVML knows nothing of CUDA_VISIBLE_DEVICES.
    [[nodiscard]] std::vector<Gpu> gpus() const;

    [[nodiscard]] std::optional<Gpu> mig_device(const std::string& uuid) const;

    /// The MIG devices of a GPU that this process may use; nothing if the GPU is whole.
    [[nodiscard]] std::optional<std::vector<Gpu>> mig_devices_of(const std::string& uuid) const;

    /// Null if no GPU has this UUID.
    [[nodiscard]] Device find(const std::string& uuid) const;

    /// A null device is taken to be lost.
    [[nodiscard]] Answer microjoules(Device device) const;
    [[nodiscard]] Answer microwatts(Device device) const;
    [[nodiscard]] Answer limit_microwatts(Device device) const;
    [[nodiscard]] Answer busy_percent(Device device) const;

    /// Calls any function by name. The arguments must be of exactly the types that it takes.
    template <typename... Arguments>
    [[nodiscard]] bool succeeds(const char* symbol, Arguments... arguments) const {
        return call(symbol, arguments...) == 0;
    }

private:
    static constexpr int function_not_found = 13;

    [[nodiscard]] void* function(const char* symbol) const;
    explicit Nvml(void* library) : library_(library) {}

    /// NVML's status; "function not found" where this driver lacks the symbol.
    template <typename... Arguments>
    int call(const char* symbol, Arguments... arguments) const {
        const auto found = reinterpret_cast<int (*)(Arguments...)>(function(symbol));
        return found != nullptr ? found(arguments...) : function_not_found;
    }

    /// NVML answers in thousandths, and this in millionths.
    template <typename Number>
    Answer ask(const char* symbol, Device device) const;

    [[nodiscard]] std::string failure(const char* symbol, int status) const;
    [[nodiscard]] std::string text(const char* symbol, Device device) const;
    [[nodiscard]] std::vector<Device> devices() const;
    [[nodiscard]] Gpu describe(Device device) const;

    void* library_;
};

}  // namespace berth
