#include "analysis/costs/gpu_use.hpp"

#include <algorithm>
#include <cmath>

namespace berth::analysis {
namespace {

/// A sample tells of about the last second, which may have been another tenant's as well.
constexpr Seconds sample_reach = 1;

/// A sum over the weights of its terms.
struct Quotient {
    double sum = 0;
    double weight = 0;

    void add(double value, double by) {
        sum += value * by;
        weight += by;
    }
    [[nodiscard]] double share() const {
        return weight > 0 ? std::min(1.0, sum / weight) : unknown;
    }
};

struct UseSums {
    Quotient all;
    Quotient alone;
};

struct GpuSums : UseSums {
    Quotient by_share;  ///< Counts a shared moment only as far as the GPU was the job's.
};

Seconds length_of_leg(const RunSummary& run, const record::SlotRow& slot) {
    return run.legs[slot.leg].end - run.legs[slot.leg].start;
}

void read_gpu_use(const record::RecordReader& record, const RunSummary& run, Tenancies& tenancies,
                  RunUse& use) {
    IdVector<JobId, GpuSums> sums(run.jobs.size());
    record.for_each<record::UtilisationRow>([&](const record::UtilisationRow& row) {
        if (!run.slots.has(row.slot) || !std::isfinite(row.time) || !(row.busy >= 0)) return;
        const std::vector<Portion>& tenants =
            tenancies.divide(row.slot, {row.time - sample_reach, row.time});
        for (const Portion& tenant : tenants) {
            sums[tenant.job].all.add(row.busy, tenant.held.length());
            sums[tenant.job].by_share.add(row.busy, tenant.slot_seconds);
        }
        if (tenants.size() != 1) return;
        sums[tenants.front().job].alone.add(row.busy, tenants.front().slot_seconds);
        double& peak = use.jobs[tenants.front().job].peak_gpu_bytes;
        if (row.memory_bytes > 0) peak = std::fmax(peak, row.memory_bytes);
    });

    Quotient whole;
    for (const record::SlotRow& slot : run.slots) {
        if (slot.is_gpu()) whole.weight += length_of_leg(run, slot);
    }
    bool has_samples = false;
    for (const JobId id : run.jobs.ids()) {
        JobUse& job = use.jobs[id];
        job.gpu = sums[id].all.share();
        job.gpu_alone = sums[id].alone.share();
        has_samples = has_samples || !std::isnan(job.gpu);
        for (const RankSummary& rank : run.jobs[id].ranks) {
            if (!run.slots[rank.slot].is_gpu()) continue;
            if (std::isnan(job.gpu)) {
                whole.weight -= rank.slot_seconds;
            } else {
                whole.sum += sums[id].by_share.share() * rank.slot_seconds;
            }
        }
    }
    if (has_samples) use.gpu = whole.share();
}

/// A row of an older record names no job, and goes to the slot's tenants by their shares.
void add_cpu_time(const record::CpuUseRow& row, Tenancies& tenancies,
                  IdVector<JobId, UseSums>& sums) {
    const Interval interval{row.start, row.end};
    for (const Portion& tenant : tenancies.divide(row.slot, interval)) {
        const bool is_named = row.job != no_number;
        if (is_named && index_of(tenant.job) != static_cast<std::size_t>(row.job)) continue;
        const double rate = row.cpu_seconds / interval.length();
        sums[tenant.job].all.sum += rate * (is_named ? tenant.held.length() : tenant.slot_seconds);
        sums[tenant.job].alone.sum += rate * (tenant.held.length() - tenant.shared_seconds);
    }
}

void read_cpu_use(const record::RecordReader& record, const RunSummary& run, Tenancies& tenancies,
                  RunUse& use) {
    IdVector<JobId, UseSums> sums(run.jobs.size());
    bool has_samples = false;
    record.for_each<record::CpuUseRow>([&](const record::CpuUseRow& row) {
        if (!run.slots.has(row.slot) || !std::isfinite(row.cpu_seconds + row.end - row.start) ||
            row.cpu_seconds < 0) {
            return;
        }
        has_samples = true;
        add_cpu_time(row, tenancies, sums);
    });
    if (!has_samples) return;

    Quotient whole;
    for (const record::SlotRow& slot : run.slots) {
        whole.weight += slot.cpu_threads * length_of_leg(run, slot);
    }
    for (const JobId id : run.jobs.ids()) {
        UseSums& job = sums[id];
        for (const RankSummary& rank : run.jobs[id].ranks) {
            const double threads = run.slots[rank.slot].cpu_threads;
            job.all.weight += threads * rank.held.length();
            job.alone.weight += threads * (rank.held.length() - rank.shared_seconds);
        }
        // The CPU time of a moment alone is only that of the second around it, spread evenly.
        const bool is_telling = job.alone.weight == job.all.weight ||
                                use.jobs[id].alone * run.jobs[id].seconds >= sample_reach;
        use.jobs[id].cpu = job.all.share();
        if (is_telling) use.jobs[id].cpu_alone = job.alone.share();
        whole.sum += job.all.sum;
    }
    use.cpu = whole.share();
}

}  // namespace

RunUse use_of(const record::RecordReader& record, const RunSummary& run) {
    RunUse use{.jobs = IdVector<JobId, JobUse>(run.jobs.size()),
               .has_gpus = std::ranges::any_of(run.slots, &record::SlotRow::is_gpu)};
    for (const JobId id : run.jobs.ids()) {
        JobUse& job = use.jobs[id];
        Quotient alone;
        for (const RankSummary& rank : run.jobs[id].ranks) {
            job.is_on_gpus = job.is_on_gpus || run.slots[rank.slot].is_gpu();
            alone.sum += rank.held.length() - rank.shared_seconds;
            alone.weight += rank.held.length();
        }
        job.alone = alone.share();
        if (job.had_neighbours()) ++use.jobs_with_neighbours;
    }
    Tenancies tenancies(run.slots.size(), run.holdings());
    if (use.has_gpus) read_gpu_use(record, run, tenancies, use);
    read_cpu_use(record, run, tenancies, use);
    return use;
}

}  // namespace berth::analysis
