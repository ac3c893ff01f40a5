#pragma once

#include <memory>
#include <optional>

#include "runtime/engine/dispatcher.hpp"
#include "runtime/engine/folder_privacy.hpp"
#include "runtime/engine/run_spec.hpp"

namespace berth::runtime {

struct LegResult {
    Outcome outcome{};
    Stop stop;  ///< If the leg stopped early.
};

/// What a dry run needs, to show where each job would start.
struct DryRunInput {
    SpeedModel model;
    IdVector<SlotId, record::ScoreSource> score_sources;
    std::vector<JobRequest> requests;
    Policy policy;
};

/// One leg of a run, from the workers' registration to the record's last row. It reaches the
/// machines only through `Workers`, the user only through `Observer`, and is given its clock.
class Session {
public:
    /// Reads the run's earlier legs, waits for the workers, and checks the jobs against their
    /// slots. Throws InputError, and then has left no new folder behind.
    Session(RunSpec spec, Workers& workers, Now now, Observer& observer);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session() = default;

    [[nodiscard]] const JobTable& jobs() const { return jobs_; }
    [[nodiscard]] const Cluster& cluster() const { return allocation_.cluster(); }

    /// Probes the slots, and starts and writes nothing. Nothing if a signal came meanwhile.
    [[nodiscard]] std::optional<DryRunInput> dry_run();

    /// Runs the leg, once. Throws InputError before anything is written, and RecordError if the
    /// record could not be finished.
    [[nodiscard]] LegResult run();

private:
    [[nodiscard]] std::optional<FolderPrivacy> check_folder() const;
    [[nodiscard]] record::RunState read_past();
    [[nodiscard]] JobTable add_jobs();
    [[nodiscard]] Allocation await_workers(Workers& workers);
    [[nodiscard]] analysis::Pricing price_leg() const;
    [[nodiscard]] ControllerContext context();
    [[nodiscard]] Policy policy_from(Time zero) const;
    [[nodiscard]] ScoredSlots score();
    [[nodiscard]] std::vector<JobRequest> first_requests(const SpeedModel& model);
    [[nodiscard]] bool has_nothing_to_do() const;
    [[nodiscard]] record::RunRow open_leg(RunLog& log, std::span<Controller* const> controllers);
    [[nodiscard]] LegResult dispatch(RunLog& log, CodeLog& code, const record::RunRow& leg,
                                     std::vector<Controller*> controllers);
    void freeze_code(CodeLog& code);

    /// Answers the workers until another thread has the result.
    template <typename Result>
    Result await(std::future<Result> work) {
        while (!is_ready(work)) std::ignore = allocation_.poll(now_() + search_poll_period);
        return work.get();
    }

    void notify(Notice notice) const { observer_->on(std::move(notice)); }
    void warn(const std::string& text) const { notify(warning(text)); }

    // Made in this order, each from those before it.
    RunSpec spec_;
    Now now_;
    Observer* observer_;
    std::optional<FolderPrivacy> privacy_;  ///< Unless it is a dry run.
    std::optional<RunLog>
        log_;                ///< A new run claims its folder last, so that bad input leaves none.
    record::RunState past_;  ///< Let go of once the jobs start.
    analysis::Site site_;
    analysis::Pricing pricing_;
    JobTable jobs_;
    Allocation allocation_;
    JobFitter fitter_;
    std::unique_ptr<Controller> controller_;
};

}  // namespace berth::runtime
