#include "runtime/meters/gpu_meter.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace berth::runtime {
namespace {

/// The counter moves in steps about 100 ms apart; one that is flat for this long has stuck.
constexpr Seconds overdue_after = 2;

/// A shorter silence of the power sensor is bridged by the samples on either side.
constexpr Seconds longest_silence = 2;

/// Assumed of a GPU that reports its use but not its power.
constexpr double idle_share_of_full_power = 0.12;

double to_watts(std::int64_t microwatts) {
    return static_cast<double>(microwatts) / 1e6;
}

}  // namespace

Answer GpuMeter::ask(const GpuSensors::Ask& sensor) {
    Answer answer = sensor();
    if (!answer.failure.empty() && !is_lost_) fail(answer.failure);
    is_lost_ |= answer.is_lost;
    is_hung_ |= answer.is_hung;
    return answer;
}

std::optional<Microjoules> GpuMeter::count() {
    if (counter_ == Counter::absent) return std::nullopt;
    const Answer answer = ask(sensors_.microjoules);
    if (answer.is_unsupported()) counter_ = Counter::absent;
    return answer.value;
}

void GpuMeter::restart(Time now) {
    counted_ = count();
    forget_power(now);
    poll(now);
}

void GpuMeter::forget_power(Time now) {
    integral_ = PowerIntegral(now);
    basis_ = Basis::power;
}

bool GpuMeter::needs_polls() const {
    return counter_ != Counter::works && has_power_ && !is_lost_;
}

void GpuMeter::poll(Time now) {
    // While the counter works, power is only a stand-by, and its failure is no cause for warning.
    const Answer power =
        counter_ == Counter::works ? sensors_.microwatts() : ask(sensors_.microwatts);
    if (power.value) {
        integral_.add(now, to_watts(*power.value));
        last_basis_ = Basis::power;
        power_read_at_ = now;
        has_power_ = true;
    } else if (power.is_unsupported() || now - power_read_at_ >= longest_silence) {
        const std::optional<double> watts = estimate_watts();
        if (watts) integral_.add(now, *watts);
        has_power_ = watts.has_value();
    }
}

/// idle + (full - idle) x utilisation, or full power where the use is unknown.
std::optional<double> GpuMeter::estimate_watts() {
    const std::int64_t limit = sensors_.limit_microwatts().value.value_or(0);
    const std::optional<double> full = limit > 0 ? to_watts(limit) : sensors_.rated_watts;
    if (!full) return std::nullopt;
    basis_ = last_basis_ = limit > 0 ? Basis::limit : Basis::rating;
    const std::optional<std::int64_t> percent = sensors_.busy_percent().value;
    knows_use_ |= percent.has_value();
    const double use = std::clamp(static_cast<double>(percent.value_or(100)) / 100, 0.0, 1.0);
    const double idle = idle_share_of_full_power * *full;
    return idle + (*full - idle) * use;
}

std::optional<Reading> GpuMeter::read(const Window& window) {
    const bool was_out = is_lost_ || is_hung_;
    is_lost_ = is_hung_ = false;
    const std::optional<Microjoules> after = count();
    if (was_out || !window.ends_at_edge || !integral_.hold_to_edge(window.end)) poll(window.end);
    if (is_lost_ || is_hung_ || was_out) {
        counted_ = after;
        forget_power(window.end);
        return Reading{};
    }

    const bool rose = counted_ && after && *after > *counted_;
    if (rose && counter_ == Counter::works) {
        const Microjoules energy = *after - *counted_;
        counted_ = after;
        if (!integral_.take(window.end)) forget_power(window.end);
        basis_ = last_basis_;
        bases_used_.insert(Basis::counter);
        return Reading{energy, ReadingSource::counter};
    }

    const bool is_unchanged = !after || after == counted_;
    if (counter_ == Counter::works && is_unchanged) {
        // A counter that fails is waited for, since its next answer covers the gap exactly.
        const bool is_overdue = window.length() >= overdue_after;
        if (!window.must_close && (!after || !is_overdue)) return std::nullopt;
        if (is_overdue) counter_ = Counter::stuck;
        if (is_overdue && after) fail("its energy counter does not move");
    }

    // A counter that fell was reset with the driver. Such a counter, and one that has come unstuck,
    // count on from their new values.
    const std::optional<Reading> reading = from_power(window);
    if (!reading) return std::nullopt;
    if (rose) counter_ = Counter::works;
    counted_ = after;
    return reading;
}

std::optional<Reading> GpuMeter::from_power(const Window& window) {
    if (const std::optional<Microjoules> energy = integral_.take(window.end)) {
        const Basis basis = std::exchange(basis_, last_basis_);
        bases_used_.insert(basis);
        return Reading{*energy,
                       basis == Basis::power ? ReadingSource::sampled : ReadingSource::estimated};
    }
    if (has_power_) return std::nullopt;
    if (fault().empty()) fail("it tells no energy or power, and nothing to estimate them from");
    forget_power(window.end);
    return Reading{};
}

std::string GpuMeter::method() const {
    const char* const scaled = knows_use_ ? " and utilisation" : "";
    const std::array by_basis{fmt::format("{}'s energy counter", sensors_.driver),
                              fmt::format("{}'s power readings, integrated", sensors_.driver),
                              fmt::format("their power limit{}", scaled),
                              fmt::format("their rated power{}", scaled)};
    std::vector<std::string_view> used;
    used.reserve(bases_used_.size());
    for (const Basis basis : bases_used_) used.push_back(by_basis.at(static_cast<unsigned>(basis)));
    if (used.empty()) return sensors_.driver + ", which has given no reading";
    return fmt::format("{}", fmt::join(used, ", or else "));
}

}  // namespace berth::runtime
