#pragma once

#include <optional>

#include "policies/accounting/energy.hpp"

namespace berth {

/// The time since a meter last gave a reading.
struct Window {
    Time start = 0;
    Time end = 0;
    Seconds busy_seconds = 0;  ///< CPU time used under the meter.
    bool must_close = false;   ///< No later reading may cover this time.

    [[nodiscard]] Seconds length() const { return end - start; }
};

struct Reading {
    Microjoules energy = 0;
    ReadingSource source = ReadingSource::missing;
};

/// Something that tells how much energy a part of the node drew. Never throws once it is made:
/// a failing meter must not fail a job.
class Meter {
public:
    Meter() = default;
    Meter(const Meter&) = delete;
    Meter& operator=(const Meter&) = delete;
    virtual ~Meter() = default;

    /// Takes the starting value, forgetting any earlier one.
    virtual void restart(Time now) = 0;

    /// Nothing if it cannot tell yet; the next window then starts where this one did.
    [[nodiscard]] virtual std::optional<Reading> read(const Window& window) = 0;
};

}  // namespace berth
