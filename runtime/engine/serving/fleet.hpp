// Keeps a service's replica jobs to a deployment plan. New ones are ready before old ones go, and
// where the slots do not allow that, the old ones make room a few at a time.
#pragma once

#include <set>

#include "runtime/engine/serving/replica_candidates.hpp"
#include "runtime/serving/front_end.hpp"

namespace berth::runtime {

class Fleet {
public:
    /// All must outlive it. The fleet adds what it wants of the run to `commands`.
    Fleet(ReplicaCandidates& candidates, FrontEnd& front_end, const JobTable& jobs,
          const Cluster& cluster, Commands& commands)
        : candidates_(&candidates),
          front_end_(&front_end),
          jobs_(&jobs),
          cluster_(&cluster),
          commands_(&commands) {}

    /// Call it at the start of each of the service's steps, when all earlier commands are carried
    /// out.
    void begin_step(Time now) {
        now_ = now;
        next_job_ = jobs_->size();
    }

    /// Takes the next steps towards the plan.
    void steer(const DeploymentPlan& plan);

    void route(Routing routing);

    /// Stops every job, whatever it is doing.
    void stop_all();

    /// These two take the events of any job.
    void on_started(const AttemptStarted& event);
    void on_ended(const record::JobRow& job, const std::string& cause);

    void on(const Stopping& /*event*/) { is_run_stopping_ = true; }
    void on(const Profiled& event);
    void on(const ConnectionLost& event);
    void on(const ConnectionRetired& event);
    void on(const Corrected& event);

    [[nodiscard]] bool has(JobId job) const { return members_.contains(job); }
    [[nodiscard]] bool has_jobs() const { return count_if_not(Stage::ended) > 0; }

    /// Why the service must end, if a replica has turned out to be open to the network.
    [[nodiscard]] const std::optional<std::string>& refusal() const { return refusal_; }

    /// Whether no job that has a slot is still on its way to serving.
    [[nodiscard]] bool is_settled() const;

private:
    enum class Stage : std::uint8_t { queued, starting, serving, retiring, stopping, ended };

    struct Member {
        std::size_t candidate = 0;
        Stage stage = Stage::queued;
        Time since = 0;
        ConnectionId connection{};
        std::optional<std::size_t> sharing;
        bool was_ready = false;
        std::optional<std::string> loss;  ///< Why the front end hung up on it.
    };
    using Entry = std::pair<const JobId, Member>;

    void enter(Member& member, Stage stage) const;
    void warn(const std::string& text) { commands_->emplace_back(warning(text)); }
    void add_job(std::size_t candidate);
    void stop(Entry& entry);

    /// Returns the serving ones that are too many.
    [[nodiscard]] std::vector<Member*> match(std::size_t candidate, const Use& use);
    void retire(const std::vector<Member*>& surplus);
    void note_failure(const Entry& entry, const std::string& cause);
    void note_exposure(const ReplicaCandidate& candidate, Exposure exposure);

    [[nodiscard]] Member* member_on(ConnectionId connection);
    [[nodiscard]] std::size_t count(Stage stage) const {
        return members_.size() - count_if_not(stage);
    }
    [[nodiscard]] std::size_t count_if_not(Stage stage) const;
    [[nodiscard]] bool is_blocked(const Member& member) const;

    ReplicaCandidates* candidates_;
    FrontEnd* front_end_;
    const JobTable* jobs_;
    const Cluster* cluster_;
    Commands* commands_;
    Time now_ = 0;
    std::size_t next_job_ = 0;
    std::map<std::string, std::size_t> next_numbers_;  ///< In the names of each variant's jobs.
    bool is_run_stopping_ = false;
    std::map<JobId, Member> members_;
    std::size_t connections_made_ = 0;
    std::optional<std::string> refusal_;
    std::set<std::size_t> open_tables_;  ///< Those that have been warned of.
    Routing routing_;
    bool has_made_room_ = false;  ///< Replicas have left before their successors came.
};

}  // namespace berth::runtime
