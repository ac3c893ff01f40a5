// Every job of a run, over all its legs. The table only grows, and a job's id is its row in the
// record.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "record/state/run_state.hpp"
#include "runtime/jobs/history.hpp"
#include "runtime/jobs/job_fitter.hpp"

namespace berth::runtime {

struct Job {
    JobSpec spec;  ///< With no template for an earlier leg's job that this leg was not given.
    KindId kind{};
    JobState state = JobState::queued;
    int attempts = 0;       ///< The attempts that have been started, in all legs.
    int failures = 0;       ///< The attempts that count against its retries.
    int first_attempt = 0;  ///< The attempts before this one are superseded by a rerun.
    std::optional<Seconds> estimate;
    Time deadline = never;

    [[nodiscard]] bool is_given() const { return spec.job_template != nullptr; }
    [[nodiscard]] bool is_unfinished() const {
        return state == JobState::queued || state == JobState::running;
    }
};

/// The jobs of one template. What the scheduler learns of one of them holds for all.
struct JobKind {
    SharedTemplate job_template;
    std::vector<JobId> members;
    bool is_open = false;               ///< A controller adds members as the run goes.
    std::optional<JobRequest> request;  ///< Set once the template has been fitted to the slots.
    std::string fingerprint;            ///< Set once the kind has been identified.
};

class JobTable {
public:
    /// Keeps the ids of the record's jobs for them. Each counts as skipped until it is added again.
    explicit JobTable(const record::RunState& past = {});

    /// The one way to add a job, which is then queued. No job that was given may have its name.
    /// Before the scheduler has any jobs, one that the record has by that name keeps its id.
    JobId add(JobSpec spec);

    /// Declares a template whose members a controller will add, so that it is planned for from the
    /// start.
    void open(const SharedTemplate& job_template);

    /// Gives the kinds that are new their fingerprints. Call it once all that they wait for is
    /// added.
    void identify();

    /// Calls `identify`, and checks the new kinds against the slots. Jobs that are over need not
    /// fit the slots any more. Throws InputError.
    void fit(JobFitter& fitter);

    /// The scheduler's requests for the jobs that it does not have yet, in order. Requires `fit`.
    [[nodiscard]] std::vector<JobRequest> take_requests(const History& history, Time now);

    void set_state(JobId id, JobState state) { jobs_[id].state = state; }
    void set_attempts(JobId id, int attempts) { jobs_[id].attempts = attempts; }
    void set_failures(JobId id, int failures) { jobs_[id].failures = failures; }

    /// Queues a job that has succeeded, and sets its attempts so far aside.
    void start_over(JobId id);

    /// What the job's attempts so far have reported is no result of it.
    void set_attempts_aside(JobId id) { jobs_[id].first_attempt = jobs_[id].attempts; }

    void set_class(KindId kind, ClassId job_class);

    [[nodiscard]] const Job& operator[](JobId id) const { return jobs_[id]; }
    [[nodiscard]] JobRange ids() const { return jobs_.ids(); }
    [[nodiscard]] std::size_t size() const { return jobs_.size(); }
    [[nodiscard]] const IdVector<KindId, JobKind>& kinds() const { return kinds_; }
    [[nodiscard]] std::vector<std::string> kind_names() const;

    /// What the job's kind asks of the scheduler; as fitted to the slots, if it has been.
    [[nodiscard]] const JobRequest& request_of(JobId id) const;

    /// The job of that name, or that sweep's members, as sorted ranges.
    [[nodiscard]] std::vector<JobRange> named(const std::string& name) const;

    /// The template of a job or sweep that this leg was given; null if there is none of that name.
    [[nodiscard]] const JobTemplate* find(const std::string& name) const;

    /// Copies of the members of the sweep of that name; none if that is no sweep.
    [[nodiscard]] std::vector<JobSpec> members_of(const std::string& sweep) const;

    /// How many of the jobs the record had when the leg began.
    [[nodiscard]] std::size_t recorded_jobs() const { return recorded_jobs_; }

    /// Whether a job of any leg has had that name.
    [[nodiscard]] bool has_had(const std::string& name) const { return by_name_.contains(name); }

    /// The folder of a job or a sweep, which must exist.
    [[nodiscard]] std::string folder_of(const std::string& name) const;

private:
    KindId kind_of(const SharedTemplate& job_template);
    [[nodiscard]] const Job* given(const std::string& name) const;
    [[nodiscard]] std::uint64_t hash_of_inputs(const JobTemplate& job);
    [[nodiscard]] std::uint64_t hash_of_members(const std::string& name);

    IdDeque<JobId, Job> jobs_;
    IdVector<KindId, JobKind> kinds_;
    std::unordered_map<std::string, JobId> by_name_;
    std::multimap<std::string, KindId> kinds_by_name_;
    std::unordered_map<std::string, std::uint64_t> member_hashes_;
    std::size_t recorded_jobs_;
    std::size_t identified_kinds_ = 0;
    std::size_t fitted_kinds_ = 0;
    std::size_t scheduled_jobs_ = 0;
};

/// Turns the names that jobs wait for into ids. A sweep is looked up once, however many wait for
/// it.
class Prerequisites {
public:
    /// `jobs` must outlive this, and gain no jobs meanwhile.
    explicit Prerequisites(const JobTable& jobs) : jobs_(&jobs) {}

    [[nodiscard]] std::vector<Prerequisite> of(const JobSpec& job);

private:
    const JobTable* jobs_;
    std::unordered_map<std::string_view, std::vector<JobRange>> sweeps_;
};

}  // namespace berth::runtime
