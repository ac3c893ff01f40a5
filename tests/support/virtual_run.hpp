// A real session and a real record, on fake workers.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "analysis/costs/run_costs.hpp"
#include "base/scratch_folder.hpp"
#include "record/storage/read_state.hpp"
#include "record/storage/recorder.hpp"
#include "runtime/engine/session.hpp"
#include "tests/support/fake_workers.hpp"
#include "tests/support/files.hpp"

namespace berth::testing {

/// The tuner counts costs, and a service takes its front end's events, at each of the engine's
/// ticks. So they act up to this much late.
inline constexpr Seconds one_tick = 0.101;

using Amend = std::function<void(runtime::JobTemplate&)>;

inline runtime::SharedTemplate template_of(const std::string& name, const Amend& amend = {}) {
    runtime::JobTemplate job{.name = name, .command = std::vector<runtime::Template>{{"program"}}};
    if (amend) amend(job);
    job.needs.request.demand.slots = job.ranks;
    return std::make_shared<const runtime::JobTemplate>(std::move(job));
}

inline runtime::JobSpec job_named(const std::string& name, const Amend& amend = {}) {
    return {name, template_of(name, amend)};
}

/// A sweep over "seed", with members named as in "train-seed=1".
inline std::vector<runtime::JobSpec> sweep_named(const std::string& name,
                                                 const std::vector<int>& seeds,
                                                 const Amend& amend = {}) {
    const runtime::SharedTemplate shared = template_of(name, [&](runtime::JobTemplate& job) {
        job.parameters = {"seed"};
        if (amend) amend(job);
    });
    std::vector<runtime::JobSpec> members;
    members.reserve(seeds.size());
    for (const int seed : seeds) {
        members.push_back({name + "-seed=" + std::to_string(seed), shared, {std::to_string(seed)}});
    }
    return members;
}

/// A controller that is only a function.
class Script final : public runtime::Controller {
public:
    using Step = std::function<runtime::Commands(Time, std::span<const runtime::RunEvent>)>;

    explicit Script(Step step) : step_(std::move(step)) {}
    runtime::Commands step(Time now, std::span<const runtime::RunEvent> events) override {
        return step_(now, events);
    }

private:
    Step step_;
};

/// Puts a user's commands before those of another controller, each at its time.
class WithRequests final : public runtime::Controller {
public:
    WithRequests(std::unique_ptr<runtime::Controller> inner,
                 std::map<Time, runtime::Commands> requests)
        : inner_(std::move(inner)), requests_(std::move(requests)) {}

    std::vector<record::Row> opening_rows() override { return inner_->opening_rows(); }
    void on_row(const record::Row& row) override { inner_->on_row(row); }
    runtime::Commands step(Time now, std::span<const runtime::RunEvent> events) override {
        runtime::Commands commands;
        if (!requests_.empty() && requests_.begin()->first <= now) {
            commands = std::move(requests_.extract(requests_.begin()).mapped());
        }
        std::ranges::move(inner_->step(now, events), std::back_inserter(commands));
        return commands;
    }

private:
    std::unique_ptr<runtime::Controller> inner_;
    std::map<Time, runtime::Commands> requests_;
};

/// Holds a run's folder over its legs, and keeps what the latest leg did.
class VirtualRun : public runtime::Observer {
public:
    explicit VirtualRun(const std::vector<int>& slots_per_node = {2})
        : cluster(cluster_of(slots_per_node)) {
        for (Slot& slot : cluster.slots) slot.cpu_threads = 1;
    }

    /// `spec` is copied for each leg. Each leg after the first resumes, a minute after the last.
    runtime::LegResult run_leg() {
        runtime::RunSpec leg = begin_leg();
        runtime::Session session(
            std::move(leg), *workers, [this] { return workers->now(); }, *this);
        runtime::LegResult result = session.run();
        next_start = workers->now() + 60;
        return result;
    }

    /// The jobs that a dry run of the next leg would queue.
    [[nodiscard]] std::vector<std::string> dry_run() {
        runtime::RunSpec leg = begin_leg();
        leg.is_dry_run = true;
        runtime::Session session(
            std::move(leg), *workers, [this] { return workers->now(); }, *this);
        std::ignore = session.dry_run();
        std::vector<std::string> names;
        for (const JobId id : session.jobs().ids()) {
            if (session.jobs()[id].is_unfinished()) names.push_back(session.jobs()[id].spec.name);
        }
        return names;
    }

    /// Leaves the folder as a kill would, after the first `count` rows of another run's only leg.
    void copy_until_killed(const VirtualRun& whole, std::size_t count) {
        record::Recorder recorder(folder);
        for (const record::Row& row : std::span(whole.rows).first(count)) recorder.add(row);
        recorder.flush();
        next_start = whole.next_start;
    }

    /// Makes every slot a GPU of that model.
    void use_gpus(const std::string& model) {
        for (const SlotId slot : cluster.slots.ids()) {
            const std::string uuid = "GPU-" + std::to_string(index_of(slot));
            cluster.slots[slot].gpu = Gpu{.uuid = uuid,
                                          .name = model,
                                          .visible_as = std::to_string(index_of(slot)),
                                          .board_uuid = uuid};
        }
    }

    /// The grid has each intensity in turn for `step`, from the first leg's start.
    void use_grid(Seconds step, const std::vector<int>& grams_per_kwh) {
        std::string text = "time,g/kWh\n";
        for (Time time = FakeWorkers::first_moment; const int grams : grams_per_kwh) {
            text += std::to_string(std::llround(time)) + "," + std::to_string(grams) + "\n";
            time += step;
        }
        write_file(scratch.path() / "grid.csv", text);
        spec.site_from_file.set("carbon", {scratch.path() / "grid.csv"});
    }

    /// For a study or a service: a user gives the commands that many seconds into the next leg.
    void request_at(Seconds elapsed, runtime::Commands commands) {
        requests_[next_start + elapsed] = std::move(commands);
    }

    /// Gives those commands once, at the first step that many seconds into each leg.
    void command_at(Seconds elapsed, const runtime::Commands& commands) {
        spec.make_controller = [=, this](const runtime::ControllerContext& /*context*/) {
            return std::make_unique<Script>(
                [=, this, left = commands](Time /*now*/, auto /*events*/) mutable {
                    return workers->elapsed() >= elapsed ? std::exchange(left, {})
                                                         : runtime::Commands{};
                });
        };
    }

    [[nodiscard]] record::RunState state() const {
        return record::read_state(record::RecordReader(folder.root),
                                  record::RunState::Detail::full);
    }

    [[nodiscard]] analysis::RunCosts costs() const {
        return analysis::costs_of(record::RecordReader(folder.root));
    }

    /// The tasks that the latest leg ran for the job, with their times counted from the leg's
    /// start.
    [[nodiscard]] std::vector<FakeTask> tasks_of(const std::string& job) const {
        const Time start = workers->now() - workers->elapsed();
        std::vector<FakeTask> tasks;
        for (FakeTask task : workers->tasks()) {
            task.start -= start;
            task.end -= start;
            if (task.job == job) tasks.push_back(std::move(task));
        }
        return tasks;
    }

    /// The jobs that the latest leg started, in order, once for each attempt.
    [[nodiscard]] std::vector<std::string> starts() const {
        std::vector<std::string> names;
        for (const FakeTask& task : workers->tasks()) {
            if (task.rank == 0 && !task.job.empty()) names.push_back(task.job);
        }
        return names;
    }

    [[nodiscard]] std::map<std::string, JobState> outcomes() const {
        std::map<std::string, JobState> by_name;
        for (const record::RunState run = state(); const record::JobHistory& job : run.jobs) {
            by_name[job.row.name] = job.row.state;
        }
        return by_name;
    }

    template <typename Event>
    [[nodiscard]] std::vector<Event> all() const {
        std::vector<Event> found;
        for (const runtime::RunEvent& event : events) {
            if (const auto* wanted = std::get_if<Event>(&event)) found.push_back(*wanted);
        }
        return found;
    }

    void on_row(const record::Row& row) override { rows.push_back(row); }
    void on(const runtime::RunEvent& event) override {
        if (const auto* notice = std::get_if<runtime::Notice>(&event)) {
            notices += notice->text + "\n";
        }
        events.push_back(event);
    }

    ScratchFolder scratch;
    record::RunFolder folder{scratch.path() / "run"};
    Cluster cluster;
    runtime::RunSpec spec{.searches = std::launch::deferred, .scoring = runtime::AssumeEqual{}};
    std::optional<Seconds> time_limit;  ///< For each leg.
    FakeWorkers::Program program = [](const FakeTask& /*task*/) { return Behaviour{}; };
    std::function<void(FakeWorkers&)> before_next_leg;
    Time next_start = FakeWorkers::first_moment;

    std::unique_ptr<FakeWorkers> workers;
    std::vector<runtime::RunEvent> events;
    std::vector<record::Row> rows;
    std::string notices;

private:
    runtime::RunSpec begin_leg() {
        workers = std::make_unique<FakeWorkers>(cluster, next_start);
        workers->program = program;
        if (const auto prepare = std::exchange(before_next_leg, {})) prepare(*workers);
        events.clear();
        rows.clear();
        notices.clear();
        runtime::RunSpec leg = spec;
        leg.folder = folder;
        leg.resume.resumes = true;
        if (time_limit) leg.time_limit = next_start + *time_limit;
        if (!requests_.empty()) {
            leg.make_controller = [this](const runtime::ControllerContext& context) {
                return std::make_unique<WithRequests>(spec.make_controller(context),
                                                      std::exchange(requests_, {}));
            };
        }
        return leg;
    }

    std::map<Time, runtime::Commands> requests_;
};

}  // namespace berth::testing
