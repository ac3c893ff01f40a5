// A run's measurements with prices and carbon applied, and every assumption that went into them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/costs/charge_energy.hpp"
#include "analysis/costs/gpu_use.hpp"
#include "analysis/costs/run_pricing.hpp"
#include "analysis/costs/run_summary.hpp"
#include "analysis/pricing/pricing.hpp"

namespace berth::analysis {

/// An amount that is unknown is not a number, and so makes every sum that it is in unknown.
struct Charge {
    Seconds seconds = 0;
    Account energy;
    CloudCost cloud;
    double embodied_kg = 0;
    double units = 0;  ///< The work done, by which carbon is scored.

    Charge& operator+=(const Charge& other);

    /// Unknown where no meter gave a reading.
    [[nodiscard]] Footprint footprint() const;
    [[nodiscard]] double device_joules() const;

    /// Whether any energy was drawn, or may have been.
    [[nodiscard]] bool has_energy() const { return device_joules() != 0; }
};

struct RunCosts {
    RunSummary summary;
    RunPricing pricing;
    RunEnergy energy;
    RunUse use;
    std::vector<Assumption> assumptions;
    std::optional<std::string> gap;  ///< The first time that the rates do not cover.

    IdVector<JobId, Charge> jobs;
    Charge idle;
    Charge wasted;  ///< The part of the jobs' charges that came to nothing.
    std::size_t wasted_attempts = 0;
    Charge total;     ///< The total rents every slot for the whole run, busy or not.
    Charge not_held;  ///< What the meters read beyond the total.
};

/// Steps are much of a long record. Without them, the work that jobs got done is unknown.
enum class Steps : std::uint8_t { read, skipped };

/// `overrides` are from the command line, and win over every leg's own [site]. The `limits` serve
/// only to estimate missing energy.
[[nodiscard]] RunCosts costs_of(const record::RecordReader& record, const Site& overrides = {},
                                const PowerLimits& limits = {}, Steps steps = Steps::read,
                                record::Particulars particulars = record::Particulars::kept);

/// The rent of a slot for an hour; unknown if the prices do not name its device.
[[nodiscard]] CloudCost hourly_rent(const record::SlotRow& slot,
                                    const std::vector<CloudPrice>& prices);

}  // namespace berth::analysis
