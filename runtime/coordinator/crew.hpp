#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/control/station.hpp"
#include "runtime/record/recorder.hpp"

namespace berth {

/// The slots can be used no more.
struct SlotsOut {
    Slots slots;
    std::string reason;
    bool ranks_are_gone = false;  ///< No news of them will come.
    bool ends_the_run = false;
};

/// What the coordinator has to think about. The crew deals with the rest of the news itself.
using RankNews = std::variant<Reported, GpuUsed, RankStalled, RankEnded, SlotsOut, Signalled>;

/// The workers as the coordinator sees them: one cluster, addressed by slot.
class Crew {
public:
    using Warn = std::function<void(const std::string&)>;
    using RatedWatts = std::function<std::optional<double>(std::string_view gpu_name)>;

    /// `rated_watts` is the last resort for a GPU that tells nothing of its power.
    Crew(Station& station, Warn warn, RatedWatts rated_watts = {});

    /// Waits for every worker, and deals out the slots. With no `cpu_slots_per_node`, a node
    /// without GPUs has a slot for each worker or, if there is no launcher, for each core.
    void muster(std::optional<int> cpu_slots_per_node, const std::vector<CpuJobs>& cpu_jobs = {});

    [[nodiscard]] Cluster& cluster() { return cluster_; }
    [[nodiscard]] Time now() const { return station_->now(); }

    /// Readings go to `recorder` from now until the crew is dismissed.
    void start_meters(Recorder& recorder);
    void read_meters_of(const Slots& slots);

    /// Free for the next attempt that has its rank 0 on this slot.
    [[nodiscard]] int port_of(SlotId slot) const { return ports_[slot]; }

    void start_rank(SlotId slot, RankPlan plan, bool uses_port);
    void stop_rank(SlotId slot, Seconds grace);

    /// Returns soon, at the latest at `until`, and often with nothing.
    [[nodiscard]] std::vector<RankNews> listen(Time until);

    /// The shortest grace that a signal has asked for, if there has been one.
    [[nodiscard]] std::optional<Seconds> stop_request() const { return stop_request_; }

    /// All so far, for one who was not listening.
    [[nodiscard]] const std::vector<SlotsOut>& outages() const { return outages_; }

    /// Passes a warning on, unless the same one was given before.
    void warn(const std::string& text);

    /// Collects the last readings and lets the workers go, unless that has been done.
    void dismiss();

private:
    struct Member {
        Time hello_received = 0;
        std::uint32_t meter_count = 0;
        std::vector<std::string> nvml_uuids;
        std::vector<std::string> amd_gpus;
    };

    void await_all(const std::size_t& count);
    [[nodiscard]] IdVector<WorkerId, Assign> assignments() const;
    void deal_out_meters(IdVector<WorkerId, Assign>& orders);
    [[nodiscard]] Slots slots_on(const std::string& node, const std::string& board_uuid) const;
    void warn_of_odd_layouts(bool cpu_slots_were_asked);

    Station* station_;
    Warn warn_;
    RatedWatts rated_watts_;
    Recorder* recorder_ = nullptr;
    IdVector<WorkerId, Inventory> inventories_;
    IdVector<WorkerId, Member> members_;
    std::size_t greeted_ = 0;
    std::size_t ready_ = 0;
    std::size_t gone_ = 0;
    Cluster cluster_;
    IdVector<SlotId, int> ports_;
    std::map<std::pair<NodeId, std::string>, WorkerId> gpu_readers_;  ///< By node and board.
    std::optional<Seconds> stop_request_;
    std::vector<SlotsOut> outages_;
    std::set<std::string> warnings_;
};

}  // namespace berth
