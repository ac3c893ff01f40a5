// Runs a service live. It waits for the jobs that make its models, profiles each variant on each
// kind of slot, and then keeps its fleet to the latest plan until it is closed: by its
// duration, a signal, the end of its batch, or the end of the last job that uses it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "policies/mixing/lingering.hpp"
#include "record/folder/held_folder.hpp"
#include "runtime/engine/controller.hpp"
#include "runtime/engine/serving/batch_watch.hpp"
#include "runtime/engine/serving/demand_watch.hpp"
#include "runtime/engine/serving/fleet.hpp"
#include "runtime/engine/serving/replanner.hpp"
#include "runtime/engine/serving/replica_bill.hpp"
#include "runtime/engine/serving/service_log.hpp"
#include "runtime/engine/serving/service_users.hpp"

namespace berth::runtime {

class Service final : public Controller {
public:
    /// Throws std::runtime_error if the front end cannot listen.
    using MakeFrontEnd = std::function<std::unique_ptr<FrontEnd>(const ServiceSetting&)>;

    /// Listens at once, and refuses requests until the replicas are ready. Throws InputError.
    Service(ServiceSpec spec, const ControllerContext& context, const MakeFrontEnd& make_front_end);

    [[nodiscard]] std::vector<record::Row> opening_rows() override;
    void on_row(const record::Row& row) override;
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
    void on(const AllCancelled& event);
    void on(const auto& /*event*/) {}

    void advance(Time now);
    void conclude(Time now);
    void take_front_end_events(Time now);
    void write_tables();
    void await_jobs();
    void survey(Time now);
    void replan(Time now);
    void plan_batch(Time now);
    void steer(Time now);
    void follow(const PlanChoice& choice, Time now);
    void close_if_due(Time now);
    void log_traffic(Time now, bool is_last);
    void log_batch(Time now, bool is_last);
    [[nodiscard]] Outcome outcome() const;
    void announce(Time now);
    void close();
    void fail(const std::string& cause);

    /// As ReplicaCandidates::room.
    [[nodiscard]] std::vector<std::size_t> free_slots() const;

    /// The accuracy that has been served above the floor, summed over requests.
    [[nodiscard]] double credit_in(const TrafficMeter::Counts& totals) const;

    ServiceSpec spec_;
    const JobTable* jobs_;
    const analysis::Pricing* pricing_;
    record::RunFolder folder_;
    record::HeldFolder held_folder_;  ///< Opened with the leg.
    record::ServiceRow row_;
    Phase phase_ = Phase::waiting;
    Commands commands_;
    ServiceUsers users_;
    ReplicaCandidates candidates_;
    std::unique_ptr<ServiceLog> log_;      ///< From the first step on.
    std::unique_ptr<FrontEnd> front_end_;  ///< Null in a dry run, as is the fleet.
    std::unique_ptr<Fleet> fleet_;
    std::unique_ptr<DemandWatch> demand_;
    std::unique_ptr<BatchWatch> batch_;  ///< Null without a batch.
    std::unique_ptr<ReplicaBill> bill_;  ///< Only for a language model.

    DeploymentPlan plan_;
    Lingering lingering_{spec_.scale_down_after};
    Routing routing_;
    std::map<JobId, Slots> held_by_others_;
    std::set<SlotId> set_aside_;
    std::optional<SizeMix> sizes_;  ///< The sizes of recent requests.
    Time replan_at_ = 0;
    Time closes_at_ = never;
    Time runs_out_at_ = never;
    bool has_opened_ = false;
    bool is_cancelled_ = false;
    bool is_cut_short_ = false;
    bool ran_out_of_time_ = false;
    Replanner replanner_;
};

}  // namespace berth::runtime
