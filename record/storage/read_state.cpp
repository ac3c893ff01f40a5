#include "record/storage/read_state.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>
#include <variant>

#include "record/folder/ownership.hpp"
#include "record/state/closing.hpp"

namespace berth::record {
namespace {

template <typename RowType, typename... Others>
constexpr bool is_one_of = (std::is_same_v<RowType, Others> || ...);

template <typename RowType>
void fold_table(const RecordReader& record, RunState& run) {
    if constexpr (!is_one_of<RowType, StepRow, MetricRow, EnergyRow, CpuUseRow, UtilisationRow,
                             TrafficRow, LatencyRow>) {
        record.for_each<RowType>([&](RowType row) { run.apply(std::move(row)); });
    }
}

template <typename... RowTypes>
void fold_events(const RecordReader& record, RunState& run,
                 const std::variant<RowTypes...>& /*tag*/) {
    (fold_table<RowTypes>(record, run), ...);
}

bool has_open_ends(const RunState& run) {
    return std::ranges::any_of(run.legs, [](const RunRow& leg) { return std::isnan(leg.end); }) ||
           std::ranges::any_of(run.jobs, [](const JobHistory& job) {
               return job.last_attempt && std::isnan(job.last_attempt->end);
           });
}

}  // namespace

RunState read_state(const RecordReader& record, RunState::Detail detail) {
    RunState run(detail);
    fold_events(record, run, Row{});
    if (!run.contradiction.empty()) record.reject(run.contradiction);
    // The meters' last readings tell until when such a run went on.
    if (has_open_ends(run))
        record.for_each<EnergyRow>([&](const EnergyRow& row) { run.apply(row); });
    if (!has_live_owner(record.folder().root)) close_in_memory(run);
    return run;
}

}  // namespace berth::record
