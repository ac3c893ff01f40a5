#include <cmath>

#include "analysis/status/job_wait.hpp"
#include "analysis/status/views.hpp"
#include "analysis/text/json.hpp"
#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

Json text_or_null(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json slot_as_json(const RunStatus& status, SlotId id) {
    const record::SlotRow& slot = status.run.slots[id];
    Json tenants = Json::array();
    for (const JobId job : status.tenants[id]) tenants.push_back(status.run.jobs[job].row.name);
    return {{"node", slot.node},     {"slot", slot.number},
            {"device", slot.device}, {"job", tenants.empty() ? Json() : tenants.front()},
            {"tenants", tenants},    {"fault", text_or_null(slot.fault)}};
}

Json wait_as_json(const RunStatus& status, const JobWait& wait) {
    return {{"reason", wait.reason},
            {"job", wait.other ? Json(status.run.jobs[*wait.other].row.name) : Json()},
            {"until", wait.until},
            {"estimated", wait.is_estimated && !std::isnan(wait.until)}};
}

Json job_as_json(const RunStatus& status, const record::JobHistory& job) {
    const record::AttemptRow attempt = job.last_attempt.value_or(record::AttemptRow{.attempt = -1});
    std::string reason = job.row.note.empty() ? attempt.failure : job.row.note;
    Json wait_fields;
    if (waits(job)) {
        const JobWait wait = wait_of(status, job);
        reason = wait.text;
        wait_fields = wait_as_json(status, wait);
    }
    Json metrics = Json::object();
    const bool is_superseded = job.last_attempt && job.row.is_superseded(job.last_attempt->attempt);
    for (const auto& [number, value] : job.metrics) {
        if (!is_superseded) metrics[status.run.metric_names[number].name] = value;
    }
    return {{"name", job.row.name},
            {"state", name_of(job.row.state)},
            {"reason", text_or_null(reason)},
            {"attempts", attempt.attempt + 1},
            {"start", attempt.start},
            {"end", attempt.end},
            {"step", is_superseded ? Json() : or_null(job.step)},
            {"metrics", std::move(metrics)},
            {"wait", std::move(wait_fields)}};
}

}  // namespace

std::string status_as_json(const RunStatus& status, std::string_view title, bool on_one_line) {
    Json counts;
    for (std::size_t state = 0; const std::string_view name : names_of(JobState{})) {
        counts[std::string(name)] = status.count(static_cast<JobState>(state++));
    }
    const record::RunRow& leg = status.leg;
    Json view{{"folder", title},
              {"state", name_of(status.phase)},
              {"note", text_or_null(leg.note)},
              {"legs", status.run.legs.size()},
              {"start", leg.start},
              {"time", status.now},
              {"seconds_to_limit", status.goes_on() ? leg.time_limit - status.now : unknown},
              {"estimated_seconds_left", or_null(status.work_left.seconds)},
              {"jobs_of_unknown_length", status.work_left.untimed_jobs},
              {"watts", status.power.watts},
              {"not_held_watts", status.power.not_held_watts},
              {"power_source", status.power.source()},
              {"silent_meters", status.power.silent_meters},
              {"counts", std::move(counts)}};
    if (const auto& service = status.run.service; service && service->batch_requests > 0) {
        view["batch"] = {{"requests", service->batch_requests},
                         {"done", service->batch_done},
                         {"errors", service->batch_errors},
                         {"estimated_seconds_left",
                          status.goes_on() ? service->batch_ends_at - status.now : unknown}};
    }
    Json& slots = view["slots"] = Json::array();
    for (const SlotId slot : status.slots) slots.push_back(slot_as_json(status, slot));
    Json& jobs = view["jobs"] = Json::array();
    for (const record::JobHistory& job : status.run.jobs) jobs.push_back(job_as_json(status, job));
    return on_one_line ? view.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"
                       : json_text(view);
}

}  // namespace berth::analysis
