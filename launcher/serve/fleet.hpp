// Keeps a service's replica jobs to a lineup. New ones are ready before old ones go, and where the
// slots do not allow that, the old ones make room a few at a time.
#pragma once

#include <set>

#include "launcher/serve/replica_candidates.hpp"
#include "runtime/serving/front_end.hpp"

namespace berth::launcher {

class Fleet {
public:
    /// All must outlive it.
    Fleet(ReplicaCandidates& candidates, runtime::FrontEnd& front_end, const Leg& leg,
          runtime::RunLog& recorder, runtime::Dispatcher& dispatcher, Steering& steering)
        : candidates_(&candidates),
          front_end_(&front_end),
          leg_(&leg),
          recorder_(&recorder),
          dispatcher_(&dispatcher),
          steering_(&steering) {}

    /// Takes the next steps towards the lineup.
    void steer(const DeploymentPlan& lineup);

    void route(runtime::Routing routing);

    /// Stops every job, whatever it is doing.
    void disband();

    /// These take any job, and do not call the dispatcher.
    void job_started(JobId job, const Slots& slots);
    void job_ended(JobId job, const std::string& cause, bool is_queued_again);

    void on(const runtime::Profiled& event);
    void on(const runtime::ConnectionLost& event);
    void on(const runtime::ConnectionRetired& event);
    void on(const runtime::Corrected& event);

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
        runtime::ConnectionId link{};
        std::optional<std::size_t> sharing;
        bool was_ready = false;
        std::optional<std::string> loss;  ///< Why the front end hung up on it.
    };
    using Entry = std::pair<const JobId, Member>;

    void enter(Member& member, Stage stage) const;
    void add_job(std::size_t candidate);
    void stop(Entry& entry);

    /// Returns the serving ones that are too many.
    [[nodiscard]] std::vector<Member*> match(std::size_t candidate, const Use& use);
    void retire(const std::vector<Member*>& surplus);
    void note_failure(const Entry& entry, const std::string& cause);
    void note_exposure(const ReplicaCandidate& candidate, runtime::Exposure exposure);

    [[nodiscard]] Member* member_on(runtime::ConnectionId link);
    [[nodiscard]] std::size_t count(Stage stage) const {
        return members_.size() - count_if_not(stage);
    }
    [[nodiscard]] std::size_t count_if_not(Stage stage) const;
    [[nodiscard]] bool is_blocked(const Member& member) const;

    ReplicaCandidates* candidates_;
    runtime::FrontEnd* front_end_;
    const Leg* leg_;
    runtime::RunLog* recorder_;
    runtime::Dispatcher* dispatcher_;
    Steering* steering_;

    std::map<JobId, Member> members_;
    std::size_t links_made_ = 0;
    std::optional<std::string> refusal_;
    std::set<std::size_t> open_tables_;  ///< Those that have been warned of.
    runtime::Routing routing_;
    bool has_made_room_ = false;  ///< Replicas have left before their successors came.
};

}  // namespace berth::launcher
