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

#include "runtime/workers/failure_detector.hpp"
#include "runtime/workers/meter_gaps.hpp"
#include "runtime/workers/rank_loop.hpp"
#include "runtime/workers/run_log.hpp"

namespace berth::runtime {

/// A worker was lost before the slots were dealt out.
class RegistrationError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The slots can be used no more. Every rank on them still has its RankEnded to come.
struct SlotsOut {
    Slots slots;
    std::string reason;
    bool ends_the_run = false;
};

/// What the coordinator has to think about. The crew deals with the rest of the news itself.
using TaskEvent = std::variant<Reported, GpuUsed, RankStalled, RankEnded, SlotsOut, Signalled>;

/// The workers as the coordinator sees them: one cluster, addressed by slot.
class WorkerPool {
public:
    using Warn = std::function<void(const std::string&)>;
    using RatedWatts = std::function<std::optional<double>(std::string_view gpu_name)>;

    /// `rated_watts` is the last resort for a GPU that tells nothing of its power.
    WorkerPool(RankLoop& loop, Warn warn, RatedWatts rated_watts = {});

    /// Waits for every worker, and deals out the slots. With no `cpu_slots_per_node`, a node
    /// without GPUs has a slot for each worker or, if there is no launcher, for each core. Throws
    /// InputError if a worker refuses the run.
    void await_registration(std::optional<int> cpu_slots_per_node,
                            const std::vector<CpuJobs>& cpu_jobs = {});

    [[nodiscard]] Cluster& cluster() { return cluster_; }
    [[nodiscard]] Time now() const { return loop_->now(); }

    /// The workers that do not find that text in the file, by name.
    [[nodiscard]] std::vector<std::string> workers_that_miss(const FindNonce& nonce);

    /// Has every node end what is left of the legs with those marks, which ran in that folder, and
    /// waits until it has gone. Returns how many processes that was.
    [[nodiscard]] std::size_t end_leftovers(const std::vector<std::string>& marks,
                                            const std::filesystem::path& folder);

    /// Readings go to `recorder` from now until the crew is dismissed. Returns once every meter
    /// has been started.
    void start_meters(RunLog& recorder);
    void read_meters_of(const Slots& slots);

    /// Free for the next attempt that has its rank 0 on this slot.
    [[nodiscard]] int port_of(SlotId slot) const { return ports_[slot]; }

    void start_rank(SlotId slot, RankPlan plan, bool uses_port, Seconds grace = 0);
    void stop_rank(SlotId slot, Seconds grace);

    /// Returns soon, at the latest at `until`, and often with nothing.
    [[nodiscard]] std::vector<TaskEvent> listen(Time until);

    /// The shortest grace that a signal, or a loss that ends the run, has asked for.
    [[nodiscard]] std::optional<Seconds> stop_request() const { return stop_request_; }

    /// Whether a signal has come that is often followed by SIGKILL.
    [[nodiscard]] bool may_be_killed() const { return may_be_killed_; }

    /// All so far, for one who was not listening.
    [[nodiscard]] const std::vector<SlotsOut>& outages() const { return outages_; }

    /// Passes a warning on, unless the same one was given before.
    void warn(const std::string& text);

    /// Collects the last readings and ends the workers' work, unless that has been done.
    void shut_down();

private:
    /// A worker goes through these in order, and may skip some.
    enum class Stage : std::uint8_t { starting, greeted, ready, gone, lost };

    struct Member {
        Stage stage = Stage::starting;
        std::pair<Time, Time>
            hurried_at;  ///< When it was last told to read its meters, and before.
        Time hello_received = 0;
        bool is_sweeping = false;
        bool has_measured = false;
        std::optional<bool> found_nonce;
        std::uint32_t meter_count = 0;
        std::vector<std::string> board_uuids;
    };

    struct Loss {
        std::string reason;
        Slots slots;
        Time ranks_gone_at = never;
    };

    void send(WorkerId to, const WorkerCommand& command);
    void await_all(Stage stage);
    void on(WorkerId from, WorkerEvent& event);
    void on(const Signalled& signalled);
    void on(WorkerId from, const LeftoversEnded& ended);
    void take_out(SlotsOut outage);

    // In crew_losses.cpp.
    void give_up(WorkerId worker, std::string_view how);
    void fence_off(WorkerId worker, Loss& loss, Time lease_ends);
    void attend_to_losses();
    [[nodiscard]] Slots slots_of(WorkerId worker) const;
    [[nodiscard]] std::string name_of(WorkerId worker) const;

    [[nodiscard]] IdVector<WorkerId, Assign> assignments() const;
    void deal_out_meters(IdVector<WorkerId, Assign>& commands);
    [[nodiscard]] Slots slots_on(const std::string& node, const std::string& board_uuid) const;

    RankLoop* loop_;
    Warn warn_;
    RatedWatts rated_watts_;
    RunLog* recorder_ = nullptr;
    IdVector<WorkerId, Inventory> inventories_;
    IdVector<WorkerId, Member> members_;
    FailureDetector failure_detector_;
    std::map<WorkerId, Loss> losses_;
    MeterGaps meter_gaps_;
    std::size_t leftovers_ended_ = 0;
    bool is_shut_down_ = false;
    std::vector<TaskEvent> to_pass_on_;
    Cluster cluster_;
    IdVector<SlotId, int> ports_;
    IdVector<SlotId, std::optional<std::string>> log_stems_;  ///< Of the slots that have a rank.
    std::map<std::pair<NodeId, std::string>, WorkerId> gpu_readers_;  ///< By node and board.
    std::optional<Seconds> stop_request_;
    bool may_be_killed_ = false;
    std::optional<std::string> refusal_;
    std::vector<SlotsOut> outages_;
    std::set<std::string> warnings_;
};

}  // namespace berth::runtime
