// Keeps a service's replica jobs to a deployment plan, and the front end's connections to those
// jobs.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "policies/mixing/rolling_replacement.hpp"
#include "runtime/engine/serving/replica_candidates.hpp"
#include "runtime/serving/front_end.hpp"

namespace berth::runtime {

class Fleet {
public:
    /// All the arguments must outlive the fleet, which adds what it wants done to `commands`.
    Fleet(ReplicaCandidates& candidates, FrontEnd& front_end, const JobTable& jobs,
          const Cluster& cluster, Commands& commands)
        : candidates_(&candidates),
          front_end_(&front_end),
          jobs_(&jobs),
          cluster_(&cluster),
          commands_(&commands),
          names_(jobs) {}

    /// Call it at the start of each of the service's steps. By then the last step's commands have
    /// been carried out, and the scheduler has decided on them.
    void begin_step(Time now);

    /// Takes the next steps towards the plan.
    void steer(const DeploymentPlan& plan);

    void route(Routing routing);

    /// Stops every replica, whatever it is doing. If the service has failed, so have those that
    /// were never ready.
    void stop_all(const std::string& failure);

    /// From now on, a replica that ends has not failed.
    void expect_shutdown() { is_shutting_down_ = true; }

    /// These two ignore the jobs that are not replicas.
    void on_started(const AttemptStarted& event);
    void on_ended(const record::JobRow& job, const std::string& cause);

    void on(const Profiled& event);
    void on(const ConnectionLost& event);
    void on(const ConnectionRetired& event);
    void on(const LatencyCorrected& event);
    void on(const WorkEstimated& event) {
        candidates_->all[event.candidate].models = {event.model};
    }

    [[nodiscard]] bool has(JobId job) const { return replicas_.contains(job); }
    [[nodiscard]] bool has_unfinished_jobs() const;

    /// Why the service must end, if a replica has turned out to be open to the network.
    [[nodiscard]] const std::optional<std::string>& refusal() const { return refusal_; }

    /// Whether every replica that can get a slot has become ready.
    [[nodiscard]] bool is_settled() const { return counts().is_settled(); }
    [[nodiscard]] bool is_serving() const { return counts().serving > 0; }

private:
    enum class Stage : std::uint8_t {
        submitted,  ///< The scheduler has not seen the job yet.
        blocked,    ///< The scheduler has found no free slot for the job.
        starting,
        serving,
        retiring,
        stopping,
        ended,
    };

    struct ReplicaJob {
        JobId job{};
        std::size_t candidate = 0;
        Stage stage = Stage::submitted;
        ConnectionId connection{};           ///< 0 while the job has no attempt.
        std::optional<std::size_t> sharing;  ///< Set once the front end gives the replica calls.
        bool was_ready = false;
        std::optional<std::string> loss;  ///< Why the front end closed the connection, if it did.
        Time lost_at = never;
    };

    /// Starts and stops the candidate's jobs to match `use`. Returns the surplus ones that serve.
    [[nodiscard]] std::vector<ReplicaJob*> match(std::size_t candidate, const Use& use);
    void retire_some(const std::vector<ReplicaJob*>& surplus);
    void add_job(std::size_t candidate);
    void stop(ReplicaJob& replica);
    void on_failure(const ReplicaJob& replica, const std::string& cause);
    void on_exposure(const ReplicaCandidate& candidate, Exposure exposure);
    void warn(const std::string& text) { commands_->emplace_back(warning(text)); }

    /// Null for the connection of an attempt that has ended.
    [[nodiscard]] ReplicaJob* replica_on(ConnectionId connection);
    [[nodiscard]] ReplicaCounts counts() const;

    ReplicaCandidates* candidates_;
    FrontEnd* front_end_;
    const JobTable* jobs_;
    const Cluster* cluster_;
    Commands* commands_;
    ReplicaNames names_;
    RollingReplacement replacement_;
    Routing routing_;
    std::map<JobId, ReplicaJob> replicas_;
    Time now_ = 0;
    std::size_t next_job_ = 0;  ///< The id that the job table will give the next new job.
    std::size_t connections_made_ = 0;
    bool is_shutting_down_ = false;
    std::deque<std::pair<Time, std::string>> losses_;  ///< Warnings, with when each is due.
    std::optional<std::string> refusal_;
    std::set<std::size_t> exposed_tables_;  ///< The tables that the user has been warned of.
};

}  // namespace berth::runtime
