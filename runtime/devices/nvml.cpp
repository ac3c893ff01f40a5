#include "runtime/devices/nvml.hpp"

#include <dlfcn.h>

#include <bit>
#include <cmath>

#include <fmt/format.h>

namespace berth::runtime {

std::string Nvml::open(const std::string& library) {
    library_ = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    return library_ != nullptr ? "" : dlerror();
}

void* Nvml::address_of(const char* symbol) const {
    return dlsym(library_, symbol);
}

std::string Nvml::failure(const char* symbol, int status) const {
    const auto words = reinterpret_cast<const char* (*)(int)>(address_of("nvmlErrorString"));
    return fmt::format("{} failed with code {}: {}", symbol, status,
                       words != nullptr ? words(status) : "unknown");
}

std::string Nvml::text(nvml_abi::Function<Device, char*, unsigned> function, Device device) const {
    std::array<char, nvml_abi::longest_text + 1> buffer{};
    return succeeds(function, device, buffer.data(), nvml_abi::longest_text) ? buffer.data() : "";
}

template <typename Number>
Answer Nvml::ask(nvml_abi::Function<Device, Number*> function, Device device) const {
    using namespace nvml_abi;
    Number value = 0;
    const int status = call(function, device, &value);
    if (status == success) return {.value = static_cast<std::int64_t>(value * 1000ULL)};
    if (status == not_supported || status == no_permission || status == function_not_found) {
        return {};
    }
    return {.failure = failure(function.symbol, status),
            .is_lost = status == gpu_is_lost || status == reset_required};
}

Answer Nvml::microjoules(Device device) const {
    return ask(nvml_abi::get_energy, device);
}

/// The plain call gives a mean over a second on most GPUs since Ampere, which would blur a job's
/// edges. It is for drivers that lack the instant field.
Answer Nvml::microwatts(Device device, unsigned scope) const {
    nvml_abi::FieldValue field{.id = nvml_abi::instant_power, .scope = scope};
    if (!succeeds(nvml_abi::get_fields, device, 1, &field) || field.status != nvml_abi::success) {
        return ask(nvml_abi::get_power, device);
    }
    const double milliwatts = field.type == nvml_abi::holds_double
                                  ? std::bit_cast<double>(field.value)
                                  : field.value.front();
    return {.value = std::llround(milliwatts * 1000)};
}

Answer Nvml::limit_microwatts(Device device) const {
    const Answer enforced = ask(nvml_abi::get_limit, device);
    return enforced.value ? enforced : ask(nvml_abi::get_default_limit, device);
}

Answer Nvml::busy_percent(Device device) const {
    nvml_abi::UtilisationRates rates{};
    return succeeds(nvml_abi::get_use, device, &rates) ? Answer{.value = rates.gpu} : Answer{};
}

}  // namespace berth::runtime
