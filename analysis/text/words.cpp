#include "analysis/text/words.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <map>

#include <fmt/format.h>

#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// `units` are a thousand times one another, and `value` is in the first.
std::string in_best_unit(double value, std::initializer_list<std::string_view> units) {
    if (std::isnan(value)) return "?";
    const auto* unit = units.begin();
    for (; value >= 999.5 && unit + 1 != units.end(); ++unit) value /= 1000;
    return fmt::format("{} {}", rounded(value), *unit);
}

std::string to_digits(double value, int digits) {
    if (std::isnan(value)) return "?";
    if (!std::isnormal(value)) return fmt::to_string(value);
    if (std::abs(value) < 1e-3) return fmt::format("{:.{}e}", value, digits - 1);
    // To three digits 0.9996 rounds to 1.00, so it counts as the next power of ten.
    const double least_rounded_up = 1 - 0.5 * std::pow(10, -digits);
    const auto power = static_cast<int>(std::floor(std::log10(std::abs(value) / least_rounded_up)));
    return fmt::format("{:.{}f}", value, std::max(digits - 1 - power, 0));
}

}  // namespace

std::string rounded(double value) {
    return to_digits(value, 3);
}

std::string metric_value(double value) {
    return std::abs(value) < 1e9 ? to_digits(value, 4) : fmt::format("{:.3e}", value);
}

std::string duration(Seconds seconds) {
    if (!std::isfinite(seconds)) return rounded(seconds);
    if (seconds > 0 && seconds < 1e-4) return rounded(seconds * 1e6) + " µs";
    if (seconds > 0 && seconds < 1) return rounded(seconds * 1000) + " ms";
    if (seconds < 100) return rounded(seconds) + " s";
    const long long whole = std::llround(seconds);
    if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
    return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string percent(double share) {
    return std::isnan(share) ? "?" : fmt::format("{:g}%", std::floor(1e4 * share + 1e-9) / 100);
}

std::string joules(double joules) {
    return in_best_unit(joules, {"J", "kJ", "MJ", "GJ"});
}

std::string watt_hours(double kwh) {
    return in_best_unit(kwh * 1e6, {"mWh", "Wh", "kWh", "MWh"});
}

std::string mass(double kilograms) {
    return kilograms == 0 ? "0 g" : in_best_unit(kilograms * 1e6, {"mg", "g", "kg", "t"});
}

std::string dollars(double usd) {
    if (std::isnan(usd)) return "?";
    const double size = std::abs(usd);
    return (usd < 0 ? "-$" : "$") + (size >= 1 ? fmt::format("{:.2f}", size) : rounded(size));
}

std::string gigabytes(std::uint64_t bytes) {
    return rounded(static_cast<double>(bytes) / 1e9) + " GB";
}

std::string metric(std::string_view name, double value) {
    const bool is_count = value == std::floor(value) && std::abs(value) < 1e9;
    return is_count ? fmt::format("{}={}", name, value) : fmt::format("{}={:.4g}", name, value);
}

std::string describe_gpu(const Gpu& gpu) {
    const std::string name = gpu.name.empty() ? "GPU" : gpu.name;
    return gpu.memory_bytes == 0 ? name : fmt::format("{} ({})", name, gigabytes(gpu.memory_bytes));
}

std::string describe_devices(const Cluster& cluster) {
    std::map<std::string, std::size_t> counts;
    for (const Slot& slot : cluster.slots) {
        ++counts[slot.gpu ? describe_gpu(*slot.gpu)
                          : "CPU slot of " + counted(static_cast<std::size_t>(slot.cores), "core")];
    }
    std::string text;
    for (const auto& [kind, count] : counts) {
        text += fmt::format("{}{} x {}", text.empty() ? "" : ", ", count, kind);
    }
    return text;
}

std::string slot_ranges(const Cluster& cluster, const Slots& sorted) {
    std::string text;
    for (const Slots& local : cluster.by_node(sorted)) {
        std::vector<int> numbers;
        for (const SlotId slot : local) numbers.push_back(cluster.slots[slot].number);
        text += fmt::format("{}{}:{}", text.empty() ? "" : " ",
                            cluster.nodes[cluster.slots[local.front()].node].name,
                            number_ranges(numbers));
    }
    return text;
}

}  // namespace berth::analysis
