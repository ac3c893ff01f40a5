#pragma once

#include <cstddef>
#include <vector>

#include "analysis/costs/run_pricing.hpp"
#include "analysis/costs/run_summary.hpp"
#include "analysis/costs/scopes.hpp"
#include "policies/accounting/ledger.hpp"

namespace berth::analysis {

/// The run's own energy in each of some equal parts of its time.
struct PowerCurve {
    struct Bin {
        double job_joules = 0;
        double idle_joules = 0;
    };

    Time start = 0;
    Seconds step = 1;
    std::vector<Bin> bins;

    [[nodiscard]] Interval interval_of(std::size_t bin) const {
        const Time from = start + step * static_cast<double>(bin);
        return {from, from + step};
    }
    void add(const Interval& interval, const Bin& energy);
};

struct RunEnergy {
    IdVector<MeterId, record::MeterRow> meters;
    IdVector<MeterId, MeterScope> scopes;
    IdVector<MeterId, double>
        least_watts;             ///< In any reading long enough to tell, or not a number.
    std::vector<Account> ranks;  ///< Job by job, in the order of JobSummary::ranks.
    IdVector<JobId, std::size_t> first_ranks;  ///< Where each job's start.
    Account unallocated;
    Account other;
    Account not_held;
    Microjoules divided = 0;  ///< As Ledger::divided: estimated for each rank, measured in all.
    IdVector<LegId, Footprint> legs;  ///< The run's own energy in each leg.

    /// What a budget counts for the run's missing energy; not a number if it cannot be estimated.
    Footprint missing_estimate;
    PowerCurve power;

    [[nodiscard]] const Account& of_rank(JobId job, std::size_t place) const {
        return ranks[first_ranks[job] + place];
    }
};

/// Shares the meters' readings among the ranks by what each one held, and prices each reading
/// by the terms of its leg.
[[nodiscard]] RunEnergy charge_energy(const record::RecordReader& record, const RunSummary& run,
                                      const RunPricing& pricing, const PowerLimits& limits);

}  // namespace berth::analysis
