#pragma once

#include "launcher/report/run_summary.hpp"
#include "policies/accounting/ledger.hpp"

namespace berth {

/// The energy that the meters read in each of some equal parts of the run.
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
    IdVector<MeterId, MeterRow> meters;
    IdVector<JobId, std::vector<Account>> ranks;  ///< As the jobs' summaries list them.
    Account unallocated;
    Account other;
    PowerCurve power;
};

[[nodiscard]] IdVector<MeterId, MeterScope> scopes_of(const IdVector<MeterId, MeterRow>& meters,
                                                      const IdVector<SlotId, SlotRow>& slots);
[[nodiscard]] MeterReading reading_of(const EnergyRow& row);

/// Shares the meters' readings among the ranks by what each one held.
[[nodiscard]] RunEnergy charge_energy(const RecordReader& record, const RunSummary& run,
                                      const Tariff& tariff);

}  // namespace berth
