#include "runtime/workers/run_log.hpp"

#include "record/state/closing.hpp"

namespace berth::runtime {

RunLog::RunLog(const record::RunFolder& folder, record::RunState* past) : recorder_(folder, past) {
    if (past == nullptr) return;
    for (const record::Row& row : record::closing_rows(*past)) {
        amend(row);
        past->apply(row);
    }
    numbering_ = Renumbering(*past);
    earlier_metrics_ = past->metric_names;
}

void RunLog::add(record::Row row) {
    numbering_.apply(row);
    amend(row);
}

void RunLog::amend(const record::Row& row) {
    recorder_.add(row);
    for (const auto& watcher : watchers_) watcher(row);
}

void RunLog::add_provisional(record::Row row) {
    numbering_.apply(row);
    recorder_.add(row);
}

}  // namespace berth::runtime
