#include "runtime/workers/allocation.hpp"

#include "base/overloaded.hpp"

namespace berth::runtime {

Allocation::Allocation(Workers& workers, Now now, Warn warn, std::optional<int> cpu_slots_per_node,
                       const std::vector<CpuJobs>& cpu_jobs)
    : workers_(&workers),
      now_(std::move(now)),
      warn_(std::move(warn)),
      cluster_(workers.await_registration(cpu_slots_per_node, cpu_jobs)) {
    std::ignore = poll(now_());
}

TaskId Allocation::start(TaskSpec spec) {
    const auto task = id_at<TaskId>(tasks_started_++);
    workers_->start(task, std::move(spec));
    return task;
}

std::vector<TaskEvent> Allocation::poll(Time until) {
    std::vector<TaskEvent> events;
    const Overloaded sort{
        [&](Measured& measured) {
            if (on_readings_) on_readings_(std::move(measured.rows));
        },
        [&](Warning& warning) { warn(warning.text); },
        [&](Signalled& signalled) {
            if (note(signalled)) events.emplace_back(signalled);
        },
        [&](SlotsOut& outage) {
            if (outage.ends_the_run && !stop_request_) stop_request_ = never;
            events.emplace_back(outages_.emplace_back(std::move(outage)));
        },
        [&](auto& of_a_task) { events.emplace_back(std::move(of_a_task)); },
    };
    for (WorkerEvent& event : workers_->poll(until)) std::visit(sort, event);
    return events;
}

bool Allocation::note(const Signalled& signalled) {
    may_be_killed_ |= signalled.kill_may_follow;
    if (stop_request_ && *stop_request_ <= signalled.longest_grace) return false;
    stop_request_ = signalled.longest_grace;
    return true;
}

void Allocation::start_meters(OnReadings on_readings) {
    on_readings_ = std::move(on_readings);
    workers_->start_meters();
    std::ignore = poll(now());
}

void Allocation::shut_down() {
    workers_->shut_down();
    std::ignore = poll(now());
    on_readings_ = nullptr;
}

void Allocation::warn(const std::string& text) {
    if (warnings_.insert(text).second) warn_(text);
}

}  // namespace berth::runtime
