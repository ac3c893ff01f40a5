#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "policies/cluster/lone_job.hpp"
#include "runtime/workers/console.hpp"
#include "runtime/workers/failure_detector.hpp"
#include "runtime/workers/meter_gaps.hpp"
#include "runtime/workers/rank_loop.hpp"
#include "runtime/workers/workers.hpp"

namespace berth::runtime {

/// A worker was lost before the slots were dealt out.
class RegistrationError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The processes of an MPI job as the coordinator sees them.
class WorkerPool final : public Workers {
public:
    using RatedWatts = std::function<std::optional<double>(std::string_view gpu_name)>;

    /// `rated_watts` is the last resort for a GPU that reports nothing of its power.
    explicit WorkerPool(RankLoop& loop, RatedWatts rated_watts = {});

    /// Unless a number of slots is asked for, nodes without GPUs get as many as that job fills.
    void lay_out_for(const LoneJob& job) { lone_job_ = job; }

    /// The console must outlive the pool.
    void attach(Console& console) { console_ = &console; }

    [[nodiscard]] Cluster await_registration(std::optional<int> cpu_slots_per_node,
                                             const std::vector<CpuJobs>& cpu_jobs) override;
    void start(TaskId task, TaskSpec spec) override;
    void stop(TaskId task, Seconds grace) override;
    [[nodiscard]] std::vector<WorkerEvent> poll(Time until) override;
    void wake_for(pollfd source) override { wakes_for_ = source; }
    [[nodiscard]] int port_of(SlotId slot) override;
    void start_meters() override;
    void read_meters_of(const Slots& slots) override;
    [[nodiscard]] std::vector<std::string> workers_that_miss(const FindNonce& nonce) override;
    [[nodiscard]] std::size_t end_leftovers(const Trail& trail) override;
    void shut_down() override;

private:
    /// A worker goes through these stages in order, and may skip some.
    enum class Stage : std::uint8_t { starting, greeted, ready, gone, lost };

    struct Member {
        Stage stage = Stage::starting;
        std::pair<Time, Time>
            hurried_at;  ///< The last two times that the worker was sent ReadMeters.
        Time hello_received = 0;
        bool is_sweeping = false;
        bool has_measured = false;
        std::optional<bool> found_nonce;
        std::uint32_t meter_count = 0;
        std::vector<std::string> board_uuids;
    };

    struct Loss {
        std::string reason;
        Time tasks_gone_at = never;
    };
    struct Task {
        WorkerId worker{};
        std::string log_stem;
    };

    [[nodiscard]] Time now() const { return loop_->now(); }
    void send(WorkerId to, WorkerCommand command);
    void receive(Time until);
    void await_all(Stage stage);
    void on(WorkerId from, WorkerMessage& message);
    void on(WorkerId from, const LeftoversEnded& ended);
    void pass_on_console_commands();
    void end_task(TaskEnded ended);
    void take_out(SlotsOut outage);
    void warn(std::string text) { events_.emplace_back(Warning{std::move(text)}); }

    // In worker_pool_losses.cpp.
    void give_up(WorkerId worker, std::string_view how);
    void fence_off(WorkerId worker, Loss& loss, Time lease_ends);
    void end_lost_tasks();
    void fill_meter_gaps(Seconds shortest);
    [[nodiscard]] Slots slots_of(WorkerId worker) const;
    [[nodiscard]] std::string name_of(WorkerId worker) const;

    [[nodiscard]] IdVector<WorkerId, Assign> assignments() const;
    void deal_out_meters(IdVector<WorkerId, Assign>& commands);
    [[nodiscard]] Slots slots_on(const std::string& node, const std::string& board_uuid) const;

    RankLoop* loop_;
    RatedWatts rated_watts_;
    std::optional<LoneJob> lone_job_;
    Console* console_ = nullptr;
    pollfd wakes_for_{-1, 0, 0};
    IdVector<WorkerId, Inventory> inventories_;
    IdVector<WorkerId, Member> members_;
    FailureDetector failure_detector_;
    std::map<WorkerId, Loss> losses_;
    MeterGaps meter_gaps_;
    Cluster cluster_;
    IdVector<SlotId, int> ports_;  ///< 0 while the slot's worker is reserving the next.
    std::map<std::pair<NodeId, std::string>, WorkerId> gpu_readers_;  ///< By node and board.
    std::map<TaskId, Task> tasks_;
    std::vector<WorkerEvent> events_;
    std::optional<std::string> refusal_;
    std::size_t leftovers_ended_ = 0;
    bool is_stopping_ = false;
    bool is_shut_down_ = false;
};

}  // namespace berth::runtime
