#pragma once

#include <optional>

#include "runtime/devices/answer.hpp"
#include "runtime/meters/meter.hpp"

namespace berth::runtime {

/// A meter that is a count of energy and nothing else. A read that fails costs no energy, since
/// the next one covers its time.
class CounterMeter : public Meter {
public:
    void restart(Time now) final;
    std::optional<Reading> read(const Window& window) final;

private:
    /// The counter's value, in microjoules.
    [[nodiscard]] virtual Answer count(Time now) = 0;

    /// The energy between two counts; nothing, after `fail`, if the counts do not determine it.
    [[nodiscard]] virtual std::optional<Microjoules> between(Microjoules before, Microjoules after,
                                                             Seconds apart) = 0;

    std::optional<Microjoules> try_count(Time now);

    std::optional<Microjoules> last_;
};

}  // namespace berth::runtime
