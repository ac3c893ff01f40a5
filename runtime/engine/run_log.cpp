#include "runtime/engine/run_log.hpp"

#include "base/codec.hpp"
#include "base/overloaded.hpp"
#include "record/state/closing.hpp"

namespace berth::runtime {

RunLog::RunLog(const record::RunFolder& folder, record::RunState* past) : recorder_(folder, past) {
    if (past == nullptr) return;
    for (const record::Row& row : record::closing_rows(*past)) {
        recorder_.add(row);
        past->apply(row);
    }
    recorder_.flush();
    leg_ = id_at<LegId>(past->legs.size());
    slots_before_ = past->slots.size();
    meters_before_ = past->meter_count;
    pools_before_ = past->pool_count;
}

void RunLog::add(record::Row row) {
    renumber(row);
    amend(row);
}

void RunLog::add_provisional(record::Row row) {
    renumber(row);
    recorder_.add(row);
}

void RunLog::amend(const record::Row& row) {
    recorder_.add(row);
    for (const Watcher& watcher : watchers_) watcher(row);
}

void RunLog::renumber(record::Row& row) const {
    const Overloaded shift{
        [&](LegId& leg) { leg = leg_; },
        [&](SlotId& slot) { slot = id_at<SlotId>(slots_before_ + index_of(slot)); },
        [&](MeterId& meter) { meter = id_at<MeterId>(meters_before_ + index_of(meter)); },
        [&](PoolId& pool) { pool = id_at<PoolId>(pools_before_ + index_of(pool)); },
        [](auto& /*no id of the leg*/) {},
    };
    std::visit([&](auto& held) { for_each_field(held, shift); }, row);
}

}  // namespace berth::runtime
