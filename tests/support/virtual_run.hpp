// A real session and a real record, on fake workers.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/scratch_folder.hpp"
#include "record/storage/read_state.hpp"
#include "runtime/engine/session.hpp"
#include "tests/support/fake_workers.hpp"

namespace berth::testing {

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
    for (const int seed : seeds)
        members.push_back({name + "-seed=" + std::to_string(seed), shared, {std::to_string(seed)}});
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

/// Holds a run's folder over its legs, and keeps what the latest leg did.
class VirtualRun final : public runtime::Observer {
public:
    explicit VirtualRun(const std::vector<int>& slots_per_node = {2})
        : cluster(cluster_of(slots_per_node)) {
        for (Slot& slot : cluster.slots) slot.cpu_threads = 1;
    }

    /// `spec` is copied for each leg. Each leg after the first resumes, a minute after the last.
    runtime::LegResult run_leg() {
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
        runtime::Session session(
            std::move(leg), *workers, [this] { return workers->now(); }, *this);
        runtime::LegResult result = session.run();
        next_start = workers->now() + 60;
        return result;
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
        for (const record::RunState run = state(); const record::JobHistory& job : run.jobs)
            by_name[job.row.name] = job.row.state;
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
        if (const auto* notice = std::get_if<runtime::Notice>(&event))
            notices += notice->text + "\n";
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
};

}  // namespace berth::testing
