#pragma once

#include <optional>
#include <string>
#include <utility>

#include "policies/accounting/energy.hpp"

namespace berth::runtime {

/// The time since a meter last gave a reading.
struct Window {
    Time start = 0;
    Time end = 0;
    Seconds busy_seconds = 0;   ///< CPU time used under the meter.
    bool must_close = false;    ///< No later reading may cover this time.
    bool ends_at_edge = false;  ///< A job under the meter has just started or ended.

    [[nodiscard]] Seconds length() const { return end - start; }
};

struct Reading {
    Microjoules energy = 0;
    ReadingSource source = ReadingSource::missing;
};

/// Measures or estimates how much energy a part of the node drew. Never throws once it is made:
/// a failing meter must not fail a job.
class Meter {
public:
    Meter() = default;
    Meter(const Meter&) = delete;
    Meter& operator=(const Meter&) = delete;
    virtual ~Meter() = default;

    /// Takes the starting value, forgetting any earlier one.
    virtual void restart(Time now) = 0;

    /// Nothing if the meter has no figure yet; the next window then starts where this one did.
    [[nodiscard]] virtual std::optional<Reading> read(const Window& window) = 0;

    /// The latest time that the meter's figures cover. A meter that another thread reads is a
    /// little behind.
    [[nodiscard]] virtual Time known_until(Time now) const { return now; }

    /// Where the meter's figures have come from, to follow "GPUs from" or "processors from".
    [[nodiscard]] virtual std::string method() const = 0;

    /// A meter that knows only power is polled ten times a second between readings.
    [[nodiscard]] virtual bool needs_polls() const { return false; }
    virtual void poll(Time /*now*/) {}

    /// A job under the meter starts or ends, too soon after the last reading for another.
    virtual void note_edge(Time /*now*/) {}

    /// How stale the meter's figure can be.
    [[nodiscard]] virtual Seconds resolution() const { return 0; }

    /// Whether the device itself has gone, and not only its meter.
    [[nodiscard]] virtual bool is_lost() const { return false; }

    /// The cause of the meter's latest failure; empty if it has had none.
    [[nodiscard]] const std::string& fault() const { return fault_; }

protected:
    void fail(std::string cause) { fault_ = std::move(cause); }

private:
    std::string fault_;
};

}  // namespace berth::runtime
