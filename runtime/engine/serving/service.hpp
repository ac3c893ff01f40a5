// Runs a service live. It waits for the jobs that make its models, profiles each variant on each
// kind of slot, and then keeps its fleet to the latest plan until it is closed.
#pragma once

#include "policies/mixing/load_watch.hpp"
#include "record/folder/held_folder.hpp"
#include "runtime/engine/controller.hpp"
#include "runtime/engine/serving/fleet.hpp"
#include "runtime/engine/serving/service_log.hpp"

namespace berth::runtime {

class Service final : public Controller {
public:
    /// Throws std::runtime_error if it cannot listen.
    using MakeFrontEnd = std::function<std::unique_ptr<FrontEnd>(const ServiceSetting&)>;

    /// Listens at once, though it is not ready. Throws InputError.
    Service(ServiceSpec spec, const ControllerContext& context, const MakeFrontEnd& make_front_end);

    [[nodiscard]] std::vector<record::Row> opening_rows() override;
    [[nodiscard]] Commands step(Time now, std::span<const RunEvent> events) override;

private:
    enum class Phase : std::uint8_t { waiting, surveying, planning, open, closing, closed };

    void plan_first_replicas(JobTable& jobs) const;
    void listen(const MakeFrontEnd& make_front_end);

    void on(const AttemptStarted& event);
    void on(const AttemptFinished& event);
    void on(const JobDropped& event);
    void on(const SlotsSetAside& event);
    void on(const Stopping& event);
    void on(const AllCancelled& /*event*/) { close(); }
    void on(const auto& /*event*/) {}

    void advance(Time now);
    void conclude(Time now);
    void take_front_end_events();
    void write_tables();
    void await_jobs();
    void survey(Time now);
    void replan(Time now);
    void follow(const Replanner::Decision& decision, Time now);
    void announce(Time now);
    void close();
    void fail(const std::string& cause);

    /// Of each kind.
    [[nodiscard]] std::vector<std::size_t> working_slots() const;
    [[nodiscard]] std::vector<std::size_t> free_slots() const;

    /// The accuracy that has been served above the floor, summed over requests.
    [[nodiscard]] double credit_in(const TrafficMeter::Counts& totals) const;

    ServiceSpec spec_;
    const JobTable* jobs_;
    const analysis::Pricing* pricing_;
    record::RunFolder folder_;
    record::HeldFolder held_folder_;  ///< Once the leg has opened.
    record::ServiceRow row_;
    Phase phase_ = Phase::waiting;
    Commands commands_;
    ReplicaCandidates candidates_;
    ServiceLog log_;
    std::unique_ptr<FrontEnd> front_end_;  ///< This and the fleet are null in a dry run.
    std::unique_ptr<Fleet> fleet_;
    std::unique_ptr<LoadWatch> load_;

    DeploymentPlan plan_;
    Routing routing_;
    std::map<JobId, Slots> held_by_others_;
    std::set<SlotId> set_aside_;
    std::optional<SizeMix> sizes_;  ///< Of recent requests.
    Time look_at_ = 0;
    Time closes_at_ = never;
    Time runs_out_at_ = never;
    bool is_cut_short_ = false;
    bool ran_out_of_time_ = false;
    Replanner replanner_;
};

}  // namespace berth::runtime
