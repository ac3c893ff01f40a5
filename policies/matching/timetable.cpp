#include "policies/matching/timetable.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace berth {
namespace {

using Index = Timetable::Index;

/// Each job in turn takes the option that adds least to the sum over slots of load ^ power. A
/// tier's load then acts as its price, and as the power rises the tiers come to end together.
class TierLoads {
public:
    explicit TierLoads(const Timetable& table) {
        for (Index row = 0; row < table.rows.size(); ++row) {
            const std::size_t tier = table.rows[row].tier;
            if (tier >= tiers_.size()) tiers_.resize(tier + 1);
            tiers_[tier].slots += 1;
            tiers_[tier].load += table.run(row).free_in;
        }
    }

    void add(const Timetable::Job& job, double sign) {
        const double each = sign * area_of(job) / slots_in(tiers_of(job));
        for (std::size_t tier = 0; tier < tiers_.size(); ++tier) {
            if ((tiers_of(job) & only_tier(tier)) != 0) {
                tiers_[tier].load += each * tiers_[tier].slots;
            }
        }
    }

    /// The job must not be among the loads.
    void choose(Timetable::Job& job, double power, Seconds scale) const {
        std::pair best(never, job.option);
        for (job.option = 0; job.option < job.options->size(); ++job.option) {
            const double each = area_of(job) / slots_in(tiers_of(job));
            double cost = std::pow((job.time() + job.tail) / scale, power);
            for (std::size_t tier = 0; tier < tiers_.size(); ++tier) {
                const auto [slots, load] = tiers_[tier];
                if ((tiers_of(job) & only_tier(tier)) == 0 || slots == 0) continue;
                const double before = std::max(0.0, load / slots);
                cost += slots * (std::pow((before + each) / scale, power) -
                                 std::pow(before / scale, power));
            }
            best = std::min(best, {cost, job.option});
        }
        job.option = best.second;
    }

    [[nodiscard]] Seconds highest() const {
        Seconds most = 0;
        for (const auto& [slots, load] : tiers_) {
            most = std::max(most, slots > 0 ? load / slots : 0);
        }
        return most;
    }

private:
    struct Tier {
        double slots = 0;
        Seconds load = 0;
    };

    static TierSet tiers_of(const Timetable::Job& job) { return (*job.options)[job.option].tiers; }
    static Seconds area_of(const Timetable::Job& job) {
        return job.time() * job.fraction * static_cast<double>(job.width);
    }
    [[nodiscard]] double slots_in(TierSet set) const {
        double sum = 0;
        for (std::size_t tier = 0; tier < tiers_.size(); ++tier) {
            sum += (set & only_tier(tier)) != 0 ? tiers_[tier].slots : 0;
        }
        return sum;
    }

    std::vector<Tier> tiers_;
};

/// The jobs that lose least by a slow tier choose first, as later turns undo a wrong start slowly.
void choose_tiers(Timetable& table, std::vector<Index> unplanned) {
    std::ranges::stable_sort(unplanned, {}, [&](Index index) {
        const std::vector<Timetable::Option>& options = *table.jobs[index].options;
        return options.back().slowdown / options.front().slowdown;
    });
    TierLoads loads(table);
    Seconds longest = 0;
    for (const Index index : unplanned) {
        loads.add(table.jobs[index], 1);
        longest = std::max(longest, table.jobs[index].time() + table.jobs[index].tail);
    }
    for (const double power : {2, 3, 4, 6, 8, 16, 32}) {
        const Seconds scale = std::max(longest, loads.highest());
        for (const Index index : unplanned) {
            Timetable::Job& job = table.jobs[index];
            if (job.options->size() == 1) continue;
            loads.add(job, -1);
            loads.choose(job, power, scale);
            loads.add(job, 1);
        }
    }
}

/// In their natural order, each job takes the rows of its option that are free soonest.
void choose_rows(Timetable& table, std::vector<Index> unplanned) {
    using Load = std::pair<Seconds, Index>;
    std::vector<std::vector<Load>> heaps;
    const auto put = [&](Load load) {
        const std::size_t tier = table.rows[load.second].tier;
        if (tier >= heaps.size()) heaps.resize(tier + 1);
        heaps[tier].push_back(load);
        std::ranges::push_heap(heaps[tier], std::greater{});
    };
    const auto take = [&](TierSet tiers) {
        std::vector<Load>* soonest = nullptr;
        for (std::size_t tier = 0; tier < heaps.size(); ++tier) {
            if ((tiers & only_tier(tier)) == 0 || heaps[tier].empty()) continue;
            if (soonest == nullptr || heaps[tier].front() < soonest->front()) {
                soonest = &heaps[tier];
            }
        }
        std::ranges::pop_heap(*soonest, std::greater{});
        const Load load = soonest->back();
        soonest->pop_back();
        return load;
    };
    for (Index row = 0; row < table.rows.size(); ++row) put({table.run(row).free_in, row});
    std::ranges::stable_sort(unplanned, [&](Index a, Index b) { return table.goes_before(a, b); });
    std::vector<Load> taken;
    for (const Index index : unplanned) {
        Timetable::Job& job = table.jobs[index];
        taken.resize(job.width);
        for (Load& load : taken) load = take((*job.options)[job.option].tiers);
        for (const auto& [load, row] : taken) {
            std::vector<Index>& list = table.rows[row].jobs;
            list.insert(list.begin() + static_cast<std::ptrdiff_t>(table.natural_place(row, index)),
                        index);
            job.rows.push_back(row);
            put({load + job.time() * job.fraction, row});
        }
    }
}

}  // namespace

/// For the last finish, the longest tail must go first, and then the widest, while its slots are
/// free together. Short jobs go last, to fill what gaps a wrong estimate leaves.
bool Timetable::goes_before(Index first, Index second) const {
    const Job& one = jobs[first];
    const Job& other = jobs[second];
    if (aim == Aim::mean_finish) {
        return one.time() * static_cast<double>(one.width) <
               other.time() * static_cast<double>(other.width);
    }
    return std::tuple(one.tail, one.width, one.time()) >
           std::tuple(other.tail, other.width, other.time());
}

std::size_t Timetable::natural_place(Index row, Index job) const {
    const Row& own = rows[row];
    if (jobs[job].home == row) return own.pinned;
    std::size_t place = own.jobs.size();
    while (place > own.pinned && jobs[own.jobs[place - 1]].home != row &&
           goes_before(job, own.jobs[place - 1])) {
        --place;
    }
    return place;
}

void fill_in(Timetable& table) {
    std::vector<Index> unplanned;
    for (Index index = 0; index < table.jobs.size(); ++index) {
        if (table.jobs[index].rows.empty()) unplanned.push_back(index);
    }
    if (unplanned.empty()) return;
    choose_tiers(table, unplanned);
    choose_rows(table, std::move(unplanned));
}

}  // namespace berth
