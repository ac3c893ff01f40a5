#include "record/storage/read_state.hpp"

#include <algorithm>
#include <cmath>

#include "record/folder/ownership.hpp"
#include "record/state/closing.hpp"

namespace berth::record {
namespace {

bool has_open_ends(const RunState& run) {
    return std::ranges::any_of(run.legs, [](const RunRow& leg) { return std::isnan(leg.end); }) ||
           std::ranges::any_of(run.jobs, [](const JobHistory& job) {
               return job.last_attempt && std::isnan(job.last_attempt->end);
           });
}

}  // namespace

RunState read_state(const RecordReader& record, RunState::Detail detail) {
    RunState run(detail);
    const OnRow apply = [&](const Row& row) { run.apply(row); };
    record.for_events(apply);
    if (!run.contradiction.empty()) record.reject(run.contradiction);
    // The meters' last readings tell until when such a run went on.
    if (has_open_ends(run)) record.for_latest_samples(apply);
    if (!has_live_owner(record.folder().root)) close_in_memory(run);
    return run;
}

}  // namespace berth::record
