#include "runtime/meters/counter_meter.hpp"

#include <utility>

namespace berth::runtime {
namespace {

/// Nothing that is switched on draws no power, so a counter that is flat for this long has stuck.
constexpr Seconds stuck_after = 5;

}  // namespace

std::optional<Microjoules> CounterMeter::try_count(Time now) {
    Answer answer = count(now);
    if (!answer.failure.empty()) fail(std::move(answer.failure));
    return answer.value;
}

void CounterMeter::restart(Time now) {
    last_ = try_count(now);
}

std::optional<Reading> CounterMeter::read(const Window& window) {
    const std::optional<Microjoules> after = try_count(window.end);
    if (!after) return std::nullopt;
    const std::optional<Microjoules> before = std::exchange(last_, after);
    if (!before) return Reading{};
    if (after == before && window.length() >= stuck_after) {
        fail("its counter does not move");
        return Reading{};
    }
    if (after == before && !window.must_close) return std::nullopt;
    const std::optional<Microjoules> energy = between(*before, *after, window.length());
    return energy ? Reading{*energy, ReadingSource::counter} : Reading{};
}

}  // namespace berth::runtime
