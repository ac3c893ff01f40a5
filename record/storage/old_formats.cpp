#include "record/storage/old_formats.hpp"

#include <array>
#include <sstream>

namespace berth::record {
namespace {

/// Each table's name, and then its columns with their types or an enum's words. Released journals
/// depend on every word and its place, so nothing here may change.
// NOLINTBEGIN(bugprone-suspicious-missing-comma)
constexpr auto frozen_tables = std::to_array<const char*>({
    "run leg:i32 state:running|finished|interrupted start:f64 end:f64 job_file:text host:text "
    "berth_version:text placement:text order:text time_limit:f64 mark:text note:text",
    "site leg:i32 setting:text value:text",
    "slots slot:i32 node:text number:i32 worker:i32 device:text uuid:text board_uuid:text "
    "board_share:f64 memory_bytes:i64 cpus:text cpu_threads:f64 island:i32 switches:text "
    "leg:i32 fault:text",
    "scores slot:i32 job_class:text score:f64 source:probe|profile|assumed|cache|learnt "
    "time:f64 verdict:none|slow|recovered|cleared",
    "jobs job:i32 name:text sweep:text command:text ranks:i32 job_class:text "
    "state:queued|running|succeeded|failed|cancelled|skipped|interrupted note:text "
    "shape:even|any pool:i32 priority:i32 estimate:f64 checkpoints:i32 slots:i32 deadline:f64 "
    "folder:text",
    "parameters job:i32 name:text value:text",
    "attempts job:i32 attempt:i32 "
    "state:queued|running|succeeded|failed|cancelled|skipped|interrupted start:f64 end:f64 "
    "slowdown:f64 locality_penalty:f64 placement_reason:text exit_code:i32 failed_rank:i32 "
    "failure:text log:text log_tail:text",
    "placements job:i32 attempt:i32 rank:i32 slot:i32 end:f64 exit_code:i32",
    "steps job:i32 attempt:i32 rank:i32 step:i64 time:f64 seconds:f64 compute_seconds:f64 "
    "collective_seconds:f64",
    "metric_names metric:i32 name:text",
    "metrics job:i32 attempt:i32 rank:i32 step:i64 metric:i32 value:f64",
    "meters meter:i32 node:text kind:gpu|cpu|dram|rest identity:text method:text "
    "cpu_threads:f64 idle_watts:f64 leg:i32",
    "energy meter:i32 start:f64 end:f64 microjoules:i64 "
    "source:counter|sampled|estimated|missing busy_seconds:f64",
    "cpu_use slot:i32 start:f64 end:f64 cpu_seconds:f64",
    "utilisation slot:i32 time:f64 busy:f64 memory:f64 compute:f64",
    "links level:i32 cost:f64",
    "pools pool:i32 slot:i32",
    "dependencies job:i32 first:i32 last:i32 leg:i32",
    "submissions file:text folder:text text:text",
    "study name:text metric:text maximizes:i32 cost_unit:text method:text early_stopping:text "
    "budget:f64 ending:text",
    "trials job:i32 state:running|paused|finished|stopped|failed|silent|cancelled value:f64 "
    "progress:f64 cost:f64 lost_cost:f64 inactive:text",
    "curves job:i32 progress:f64 value:f64",
    "importances parameter:text share:f64",
    "service leg:i32 name:text address:text latency_target:f64 on_time_target:f64 dispatch:text"
    " order:text failure:text",
    "replicas job:i32",
    "traffic start:f64 end:f64 variant:text accuracy:f64 answered:i64 on_time:i64 items:i64 "
    "refused:i64 failed:i64 invalid:i64",
    "latencies start:f64 seconds:f64 requests:i64",
    "mixes time:f64 variant:text replicas:i32 share:f64 slots:i32 load:f64 intensity:f64",
});
// NOLINTEND(bugprone-suspicious-missing-comma)

Column parse_column(const std::string& text) {
    const std::size_t colon = text.find(':');
    const std::string type = text.substr(colon + 1);
    Column column{
        text.substr(0, colon), from_name<ColumnType>(type).value_or(ColumnType::word), {}};
    if (column.type != ColumnType::word) return column;
    std::istringstream words(type);
    for (std::string word; std::getline(words, word, '|');) column.words.push_back(word);
    return column;
}

}  // namespace

Schema schema_of_old_formats() {
    Schema schema;
    for (const char* text : frozen_tables) {
        std::istringstream words(text);
        TableLayout& table = schema.emplace_back();
        words >> table.name;
        for (std::string column; words >> column;) table.columns.push_back(parse_column(column));
    }
    return schema;
}

}  // namespace berth::record
