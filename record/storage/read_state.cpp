#include "record/storage/read_state.hpp"

#include <algorithm>
#include <cmath>
#include <set>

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

/// An old record's parameters tell which secrets to mask in its names.
bool needs_parameters(const RunState& run) {
    return run.command == RunKind::tune || run.legs.empty() || run.legs.begin()->old_format != 0;
}

}  // namespace

RunState read_state(const RecordReader& record, RunState::Detail detail, Particulars particulars) {
    RunState run(detail);
    const OnRow apply = [&](const Row& row) { run.apply(row); };
    std::set<std::string> names;
    const OnRow apply_briefly = [&](Row row) {
        if (auto* attempt = std::get_if<AttemptRow>(&row)) attempt->placement_reason.clear();
        const auto* value = std::get_if<ParameterRow>(&row);
        if (value == nullptr || needs_parameters(run) || names.insert(value->name).second) {
            run.apply(row);
        }
    };
    record.for_events(particulars == Particulars::kept ? apply : apply_briefly);
    if (!run.contradiction.empty()) record.reject(run.contradiction);
    // The meters' last readings tell until when such a run went on.
    if (has_open_ends(run)) record.for_latest_samples(apply);
    if (!has_live_owner(record.folder().root)) close_in_memory(run);
    return run;
}

}  // namespace berth::record
