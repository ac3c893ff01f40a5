// Workers that run nothing, in a time of their own that jumps from one event to the next.
#pragma once

#include <algorithm>
#include <cmath>
#include <csignal>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/workers/workers.hpp"
#include "tests/support/clusters.hpp"

namespace berth::testing {

/// A task as its program would see it.
struct FakeTask {
    std::string job;  ///< Empty for a probe.
    int attempt = 0;
    int rank = 0;
    SlotId slot{};
    Time start = 0;
    std::vector<std::string> argv;
    Time end = never;
};

/// What a task does, in seconds from its start.
struct Behaviour {
    struct Report {
        Seconds after = 0;
        runtime::ReportLine line;
    };

    Seconds runs_for = 1;
    int exit_code = 0;
    std::string last_errors;
    bool runs_out_of_memory = false;
    std::vector<Report> reports;
    Seconds falls_silent_after = never;

    double gpu_watts = 0;     ///< What the task adds to its GPU's idle power.
    double busy_threads = 0;  ///< The CPU seconds that the task uses in each second.

    /// A request to stop takes this long to reach the task, which may end by itself meanwhile.
    Seconds stop_delay = 0;

    /// How long the task takes to end once it is asked to. It is killed if its grace is shorter.
    Seconds stops_in = 0;
    int code_when_stopped = runtime::exit_after_signal + SIGTERM;
};

class FakeWorkers final : public runtime::Workers {
public:
    using Program = std::function<Behaviour(const FakeTask&)>;

    /// The clock starts on a plausible date, as a record must have one.
    static constexpr Time first_moment = 1'800'000'000;

    explicit FakeWorkers(Cluster cluster, Time start = first_moment)
        : cluster_(std::move(cluster)), start_(start), now_(start) {
        cluster_.pools = {};
    }

    Program program = [](const FakeTask& /*task*/) { return Behaviour{}; };

    /// What each node's meter reads, once a second.
    double watts = 100;

    /// Each GPU has a meter too, which is also read when a job starts or ends.
    double idle_gpu_watts = 50;

    [[nodiscard]] Time now() const { return now_; }
    [[nodiscard]] Seconds elapsed() const { return now_ - start_; }
    [[nodiscard]] const std::vector<FakeTask>& tasks() const { return tasks_; }

    void after(Seconds delay, std::function<void()> action) {
        agenda_.emplace(now_ + delay, std::move(action));
    }
    void send_after(Seconds delay, runtime::WorkerEvent event) {
        after(delay, [this, sent = std::move(event)] { events_.push_back(sent); });
    }

    /// The slots go out of service at once, and their tasks are known to be gone a little later.
    void lose(const Slots& slots, const std::string& reason) {
        events_.emplace_back(runtime::SlotsOut{slots, reason});
        for (const auto& [task, running] : running_) {
            if (std::ranges::count(slots, tasks_[running.number].slot) == 0) continue;
            after(1, [this, lost = task, reason] {
                end(lost, runtime::ProcessExit::lost(now_, reason));
            });
        }
    }

    Cluster await_registration(std::optional<int> /*cpu_slots_per_node*/,
                               const std::vector<CpuJobs>& /*cpu_jobs*/) override {
        return cluster_;
    }

    void start(runtime::TaskId task, runtime::TaskSpec spec) override {
        const auto variable = [&](std::string_view name, const std::string& otherwise) {
            const auto found =
                std::ranges::find(spec.plan.variables, name, &runtime::Variable::name);
            return found == spec.plan.variables.end() ? otherwise
                                                      : found->value.value_or(otherwise);
        };
        tasks_.push_back({variable("BERTH_JOB", ""), std::stoi(variable("BERTH_ATTEMPT", "0")),
                          std::stoi(variable("RANK", "0")), spec.slot, now_, spec.plan.argv});
        const Behaviour behaviour = program(tasks_.back());
        add_up_use();
        running_[task] = {tasks_.size() - 1, behaviour};
        for (const auto& [delay, line] : behaviour.reports) {
            after(delay, [this, task, reported = line] {
                send_if_running(task, runtime::Reported{task, now_, {reported}});
            });
        }
        after(behaviour.falls_silent_after + spec.plan.stall_timeout,
              [this, task] { send_if_running(task, runtime::TaskStalled{task}); });
        after(behaviour.runs_for, [this, task, behaviour] {
            end(task, {.time = now_,
                       .code = behaviour.exit_code,
                       .last_errors = behaviour.last_errors,
                       .was_out_of_memory = behaviour.runs_out_of_memory});
        });
    }

    void stop(runtime::TaskId task, Seconds grace) override {
        const auto running = running_.find(task);
        if (running == running_.end()) return;
        if (const Seconds delay = running->second.behaviour.stop_delay; delay > 0) {
            after(delay, [this, task, grace] { signal(task, grace); });
        } else {
            signal(task, grace);
        }
    }

    std::vector<runtime::WorkerEvent> poll(Time until) override {
        constexpr Seconds longest_poll = 1;
        until = std::clamp(until, now_, now_ + longest_poll);
        // All that is due at one moment arrives together, as it may in one turn of real workers.
        while (!agenda_.empty() && agenda_.begin()->first <= (events_.empty() ? until : now_)) {
            const auto due = agenda_.extract(agenda_.begin());
            now_ = std::max(now_, due.key());
            due.mapped()();
        }
        if (events_.empty()) now_ = until;
        return std::exchange(events_, {});
    }

    [[nodiscard]] int port_of(SlotId slot) override { return 20'000 + static_cast<int>(slot); }

    void start_meters() override {
        runtime::Measured meters;
        for (const NodeId node : cluster_.nodes.ids()) {
            double threads = 0;
            for (const Slot& slot : cluster_.slots) {
                threads += slot.node == node ? slot.cpu_threads : 0;
            }
            meters.rows.emplace_back(record::MeterRow{
                id_at<MeterId>(index_of(node)), cluster_.nodes[node].name, record::MeterKind::cpu,
                "package-0", "a fake counter", threads, 0});
        }
        for (const Slot& slot : cluster_.slots) {
            if (!slot.gpu) continue;
            meters.rows.emplace_back(
                record::MeterRow{id_at<MeterId>(meters.rows.size()), cluster_.nodes[slot.node].name,
                                 record::MeterKind::gpu, slot.gpu->board_uuid, "a fake counter"});
        }
        events_.emplace_back(std::move(meters));
        read_to_ = added_up_to_ = now_;
        read_every_second();
    }

    void read_meters_of(const Slots& /*slots*/) override {
        if (cluster_.has_gpus()) read_meters();
    }
    std::vector<std::string> workers_that_miss(const runtime::FindNonce& /*nonce*/) override {
        return {};
    }
    std::size_t end_leftovers(const runtime::Trail& /*trail*/) override { return 0; }

    void shut_down() override {
        agenda_.clear();
        read_meters();
    }

private:
    struct Running {
        std::size_t number = 0;
        Behaviour behaviour;
        bool was_stopped = false;
    };

    /// What a slot's tasks have used since the meters were last read.
    struct SlotUse {
        double gpu_joules = 0;
        Seconds cpu_seconds = 0;
    };

    void signal(runtime::TaskId task, Seconds grace) {
        const auto running = running_.find(task);
        if (running == running_.end()) return;
        running->second.was_stopped = true;
        const Behaviour& behaviour = running->second.behaviour;
        const int code = behaviour.stops_in <= grace ? behaviour.code_when_stopped
                                                     : runtime::exit_after_signal + SIGKILL;
        after(std::min(behaviour.stops_in, grace),
              [this, task, code] { end(task, {.time = now_, .code = code}); });
    }

    void add_up_use() {
        if (now_ <= added_up_to_) return;
        const Seconds length = now_ - std::exchange(added_up_to_, now_);
        for (const auto& [task, running] : running_) {
            SlotUse& use = use_[tasks_[running.number].slot];
            use.gpu_joules += running.behaviour.gpu_watts * length;
            use.cpu_seconds += running.behaviour.busy_threads * length;
        }
    }

    void send_if_running(runtime::TaskId task, runtime::WorkerEvent event) {
        if (running_.contains(task)) events_.push_back(std::move(event));
    }

    void end(runtime::TaskId task, runtime::ProcessExit exit) {
        add_up_use();
        const auto running = running_.extract(task);
        if (!running) return;
        tasks_[running.mapped().number].end = now_;
        exit.was_stopped = running.mapped().was_stopped;
        events_.emplace_back(runtime::TaskEnded{task, std::move(exit)});
    }

    // NOLINTNEXTLINE(misc-no-recursion): it only puts itself on the agenda.
    void read_every_second() {
        after(1, [this] {
            read_meters();
            read_every_second();
        });
    }

    void read_meters() {
        if (now_ <= read_to_) return;
        add_up_use();
        runtime::Measured readings;
        std::map<NodeId, Seconds> busy;
        for (const auto& [slot, use] : use_) {
            if (use.cpu_seconds == 0) continue;
            readings.rows.emplace_back(record::CpuUseRow{slot, read_to_, now_, use.cpu_seconds});
            busy[cluster_.slots[slot].node] += use.cpu_seconds;
        }
        std::size_t meter = 0;
        const auto add_reading = [&](double joules, Seconds busy_seconds) {
            readings.rows.emplace_back(record::EnergyRow{id_at<MeterId>(meter++), read_to_, now_,
                                                         std::llround(joules * 1e6),
                                                         ReadingSource::counter, busy_seconds});
        };
        const Seconds length = now_ - read_to_;
        for (const NodeId node : cluster_.nodes.ids()) {
            add_reading(watts * length, busy.contains(node) ? busy[node] : unknown);
        }
        for (const SlotId slot : cluster_.slots.ids()) {
            if (cluster_.slots[slot].gpu) {
                add_reading(idle_gpu_watts * length + use_[slot].gpu_joules, unknown);
            }
        }
        use_.clear();
        read_to_ = now_;
        events_.emplace_back(std::move(readings));
    }

    Cluster cluster_;
    Time start_;
    Time now_;
    Time read_to_ = never;
    Time added_up_to_ = never;
    std::map<SlotId, SlotUse> use_;
    std::multimap<Time, std::function<void()>> agenda_;
    std::vector<runtime::WorkerEvent> events_;
    std::map<runtime::TaskId, Running> running_;
    std::vector<FakeTask> tasks_;
};

}  // namespace berth::testing
