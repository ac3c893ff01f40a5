// NVIDIA's management library, opened at run time so that berth links nothing of CUDA's.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <type_traits>

#include "runtime/devices/answer.hpp"
#include "runtime/devices/nvml_abi.hpp"

namespace berth::runtime {

/// Any thread may call NVML, and any call may block. The library is never shut down or closed: the
/// process's end does that, and cannot hang in a call.
class Nvml {
public:
    using Device = nvml_abi::Device;

    /// The loader's complaint; empty if the library was opened.
    [[nodiscard]] std::string open(const std::string& library);

    /// NVML's status; "function not found" where this driver lacks the symbol.
    template <typename... Parameters>
    int call(nvml_abi::Function<Parameters...> function,
             std::type_identity_t<Parameters>... arguments) const {
        const auto found = reinterpret_cast<int (*)(Parameters...)>(address_of(function.symbol));
        const int status = found != nullptr ? found(arguments...) : nvml_abi::function_not_found;
        ++calls_answered_;
        return status;
    }

    [[nodiscard]] bool succeeds(auto function, auto... arguments) const {
        return call(function, arguments...) == nvml_abi::success;
    }

    [[nodiscard]] std::uint64_t calls_answered() const { return calls_answered_; }

    /// A message with the call, the code and the driver's words.
    [[nodiscard]] std::string failure(const char* symbol, int status) const;

    /// Empty if the call fails.
    [[nodiscard]] std::string text(nvml_abi::Function<Device, char*, unsigned> function,
                                   Device device) const;

    [[nodiscard]] Answer microjoules(Device device) const;
    [[nodiscard]] Answer microwatts(Device device, unsigned scope) const;
    [[nodiscard]] Answer limit_microwatts(Device device) const;
    [[nodiscard]] Answer busy_percent(Device device) const;

private:
    [[nodiscard]] void* address_of(const char* symbol) const;

    /// NVML answers in thousandths, and this in millionths.
    template <typename Number>
    Answer ask(nvml_abi::Function<Device, Number*> function, Device device) const;

    void* library_ = nullptr;
    mutable std::atomic<std::uint64_t> calls_answered_ = 0;
};

}  // namespace berth::runtime
