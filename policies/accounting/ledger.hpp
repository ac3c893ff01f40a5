// Charges a run's meter readings to the jobs that held the hardware at the time.
// Jobs plus idle equal the readings, to the microjoule.
#pragma once

#include <optional>
#include <vector>

#include "policies/accounting/energy.hpp"
#include "policies/accounting/split.hpp"
#include "policies/core/ids.hpp"

namespace berth {

struct Interval {
    Time start = 0;
    Time end = 0;

    [[nodiscard]] Seconds length() const { return end - start; }
    [[nodiscard]] Interval within(const Interval& other) const;
};

/// Which slots draw power through a meter, and what share of its hardware each one is.
struct MeterScope {
    bool is_gpu = false;
    std::optional<double> idle_watts;
    std::vector<std::pair<SlotId, double>> shares;
};

struct MeterReading {
    MeterId meter{};
    Interval interval;
    Microjoules energy = 0;
    ReadingSource source{};
    Seconds busy_seconds = 0;  ///< CPU time that all processes used under the meter.
};

struct Account {
    Energy gpu;
    Energy host;  ///< Processors and memory.

    [[nodiscard]] Energy total() const;
    Account& operator+=(const Account& other);
};

/// Give it all holdings and CPU use first, each slot's in order of time; readings may then stream
/// through in any order, and are not kept.
class Ledger {
public:
    Ledger(IdVector<MeterId, MeterScope> meters, std::size_t slot_count, std::size_t job_count);

    void add_holding(JobId job, SlotId slot, Interval interval);
    void add_cpu_use(SlotId slot, Interval interval, Seconds cpu_seconds);
    void charge(const MeterReading& reading);

    [[nodiscard]] const Account& of(JobId job) const { return jobs_[job]; }
    [[nodiscard]] const Account& unallocated() const { return unallocated_; }
    [[nodiscard]] const Account& other() const { return other_; }

private:
    struct Holding {
        Interval interval;
        JobId job;
    };
    struct CpuUse {
        Interval interval;
        Seconds cpu_seconds;
    };
    struct SlotHistory {
        std::vector<Holding> holdings;
        std::vector<CpuUse> cpu_use;

        [[nodiscard]] Seconds cpu_seconds_in(const Interval& interval) const;
    };

    IdVector<MeterId, MeterScope> meters_;
    IdVector<SlotId, SlotHistory> slots_;
    IdVector<JobId, Account> jobs_;
    Account unallocated_;
    Account other_;
};

}  // namespace berth
