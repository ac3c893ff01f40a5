#include "policies/accounting/tenancies.hpp"

#include <algorithm>

namespace berth {

Tenancies::Tenancies(std::size_t slot_count, const std::vector<Holding>& holdings) {
    grow_to(slot_count);
    for (const auto& [slot, interval, job, fraction] : holdings) {
        if (interval.length() > 0) slots_[slot].push_back({interval, fraction, count_, job});
        ++count_;
    }
    for (std::vector<Stay>& stays : slots_) {
        std::ranges::sort(stays, {}, [](const Stay& stay) {
            return std::pair(stay.interval.start, stay.holding);
        });
        link(stays, 0);
    }
}

void Tenancies::grow_to(std::size_t slot_count) {
    while (slots_.size() < slot_count) slots_.add({});
}

void Tenancies::link(std::vector<Stay>& stays, std::size_t from) {
    for (std::size_t i = from; i < stays.size(); ++i) {
        auto kept = static_cast<std::uint32_t>(i);
        while (kept > 0 && stays[kept - 1].interval.end <= stays[i].interval.end) {
            kept = stays[kept - 1].outlasted_at;
        }
        stays[i].outlasted_at = kept;
    }
}

std::size_t Tenancies::add(const Holding& holding) {
    std::vector<Stay>& stays = slots_[holding.slot];
    const auto later = std::ranges::upper_bound(
        stays, holding.interval.start, {}, [](const Stay& stay) { return stay.interval.start; });
    const auto place = static_cast<std::size_t>(later - stays.begin());
    stays.insert(later, {holding.interval, holding.fraction, count_, holding.job});
    link(stays, place);
    return count_++;
}

void Tenancies::end(SlotId slot, std::size_t holding, Time end) {
    std::vector<Stay>& stays = slots_[slot];
    for (std::size_t i = stays.size(); i-- > 0;) {
        if (stays[i].holding != holding) continue;
        Interval& interval = stays[i].interval;
        interval.end = std::clamp(end, interval.start, interval.end);
        link(stays, i);
        return;
    }
}

const std::vector<Portion>& Tenancies::divide(SlotId slot, const Interval& interval) {
    const std::vector<Stay>& stays = slots_[slot];
    const auto later = std::ranges::partition_point(
        stays, [&](const Stay& stay) { return stay.interval.start < interval.end; });
    portions_.clear();
    bool overlap = false;
    for (auto kept = static_cast<std::size_t>(later - stays.begin()); kept > 0;) {
        const Stay& stay = stays[kept - 1];
        kept = stay.interval.end <= interval.start ? stay.outlasted_at : kept - 1;
        const Interval held = stay.interval.within(interval);
        if (!(held.length() > 0)) continue;
        overlap = overlap || (!portions_.empty() && held.end > portions_.back().held.start);
        portions_.push_back({stay.holding, stay.job, stay.fraction, held, held.length()});
    }
    std::ranges::reverse(portions_);
    if (overlap) share_out();
    return portions_;
}

/// Sweeps through the starts and ends. Each portion gets what two running sums gained between its
/// own start and end.
void Tenancies::share_out() {
    changes_.clear();
    for (std::size_t i = 0; i < portions_.size(); ++i) {
        changes_.emplace_back(portions_[i].held.start, i);
        changes_.emplace_back(portions_[i].held.end, i);
    }
    std::ranges::sort(changes_);

    Time now = changes_.front().first;
    std::size_t tenants = 0;
    double asked = 0;
    Seconds per_fraction = 0;
    Seconds shared = 0;
    for (const auto& [time, i] : changes_) {
        if (tenants > 0) per_fraction += (time - now) / asked;
        if (tenants > 1) shared += time - now;
        now = time;
        Portion& portion = portions_[i];
        if (time == portion.held.start) {
            portion.slot_seconds = per_fraction;
            portion.shared_seconds = shared;
            asked = tenants++ == 0 ? portion.fraction : asked + portion.fraction;
            continue;
        }
        portion.shared_seconds = std::min(shared - portion.shared_seconds, portion.held.length());
        portion.slot_seconds = portion.shared_seconds > 0
                                   ? portion.fraction * (per_fraction - portion.slot_seconds)
                                   : portion.held.length();
        asked -= portion.fraction;
        --tenants;
    }
}

}  // namespace berth
