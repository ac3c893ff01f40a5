// Runs a service live. It waits for the jobs that make its models, profiles each variant on each
// kind of slot, and then keeps its fleet to the latest plan until it is closed.
#pragma once

#include "launcher/run/client.hpp"
#include "launcher/serve/fleet.hpp"
#include "launcher/serve/service_log.hpp"
#include "policies/mixing/load_watch.hpp"

namespace berth::launcher {

class Service final : public Client {
public:
    explicit Service(ServiceFile file);

    void prepare(Leg& leg) override;
    void open(runtime::RunLog& recorder) override;
    void begin(runtime::Dispatcher& dispatcher, Steering& steering) override;
    bool tend() override;
    void give_up() override { close(); }
    [[nodiscard]] bool takes_other_jobs() const override { return true; }
    [[nodiscard]] ExitStatus conclude(const IdVector<JobId, JobState>& states) override;

    void attempt_started(const record::JobRow& job, const record::AttemptRow& attempt,
                         const Slots& slots) override;
    void attempt_ended(const record::JobRow& job, const record::AttemptRow& attempt) override;
    void job_dropped(const record::JobRow& job) override;
    void slots_set_aside(const Slots& slots, std::string_view reason) override;
    void stopping(std::string_view reason) override;

private:
    enum class Phase : std::uint8_t { waiting, surveying, planning, open, closing, closed };

    void take_events();
    void await_jobs();
    void survey();
    void replan(Time now);
    void follow(const Replanner::Plan& plan, Time now);
    void announce(Time now);
    void close();
    void fail(const std::string& cause);

    /// Of each kind.
    [[nodiscard]] std::vector<std::size_t> working_slots() const;
    [[nodiscard]] std::vector<std::size_t> free_slots() const;

    /// The accuracy that has been served above the floor, summed over requests.
    [[nodiscard]] double credit_in(const runtime::TrafficMeter::Counts& totals) const;

    ServiceFile file_;
    record::ServiceRow row_;
    Phase phase_ = Phase::waiting;
    Leg* leg_ = nullptr;
    record::HeldFolder folder_;
    runtime::RunLog* recorder_ = nullptr;
    runtime::Dispatcher* dispatcher_ = nullptr;

    std::unique_ptr<ReplicaCandidates> candidates_;
    std::unique_ptr<runtime::FrontEnd> front_end_;
    std::unique_ptr<Fleet> fleet_;
    std::unique_ptr<ServiceLog> log_;
    std::unique_ptr<LoadWatch> load_;

    DeploymentPlan lineup_;
    runtime::Routing routing_;
    std::map<JobId, Slots> held_by_others_;
    std::set<SlotId> set_aside_;
    std::optional<SizeMix> sizes_;  ///< Of recent requests.
    Time look_at_ = 0;
    Time closes_at_ = never;
    Time runs_out_at_ = never;
    bool is_cut_short_ = false;
    Replanner replanner_;
};

}  // namespace berth::launcher
