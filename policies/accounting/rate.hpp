// A figure per kWh, such as grams of CO2e or dollars, as a step function of time. It is never
// interpolated, and where its source has a gap it is not a number, so nothing is priced at zero.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "policies/core/time.hpp"

namespace berth {

class Rate {
public:
    enum class Basis : std::uint8_t { given, forecast, fallback, gap };

    struct Step {
        Interval interval;
        double value = 0;
        Basis basis = Basis::given;
    };

    Rate() : Rate(0) {}
    explicit Rate(double constant) : steps_{{{-never, never}, constant}} {}

    /// The steps are in order and do not overlap. `fallback` holds between and around them.
    Rate(const std::vector<Step>& steps, std::optional<double> fallback);

    [[nodiscard]] bool is_constant() const { return steps_.size() == 1; }

    /// The time from the first step to the last. Requires a rate that is not constant.
    [[nodiscard]] Interval extent() const {
        return {steps_.front().interval.end, steps_.back().interval.start};
    }

    [[nodiscard]] const Step& at(Time time) const { return during({time, time}).front(); }

    /// The steps that overlap the interval; always at least one.
    [[nodiscard]] std::span<const Step> during(const Interval& interval) const;

    /// The sum of value x seconds over the interval.
    [[nodiscard]] double integral(const Interval& interval) const;

    [[nodiscard]] std::optional<Interval> first_gap(const Interval& interval) const;

    /// The starts in `window` at which the integral over `length` can be least, in order. The
    /// integral is linear between them, as it bends only where a start or an end meets a step's
    /// edge.
    [[nodiscard]] std::vector<Time> turning_starts(const Interval& window, Seconds length) const;

    /// The earliest start in `window`, ends included, with the least integral over `length`.
    /// Nothing if every one runs into a gap.
    [[nodiscard]] std::optional<Time> best_start(const Interval& window, Seconds length) const;

private:
    std::vector<Step> steps_;  ///< Together the steps cover all time.
};

}  // namespace berth
