#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "policies/cluster/cluster.hpp"
#include "record/rows/rows.hpp"
#include "runtime/meters/busy_time.hpp"
#include "runtime/meters/meter.hpp"

namespace berth::runtime {

/// The result of reading the meters. Each warning and each loss appears once.
struct Sample {
    std::vector<record::Row> rows;
    std::vector<std::string> warnings;
    std::vector<std::string> lost;  ///< The identities of meters whose devices have gone.
};

/// Reads one worker's meters and turns the readings into rows of the record. Each meter's rows
/// cover the run without gap or overlap, and no energy is in the rows of two meters.
class Sampler {
public:
    /// `cpus` are the threads that draw power through the meter; none for a GPU's.
    void add(std::unique_ptr<Meter> meter, record::MeterRow row, CpuList cpus = {});

    /// A meter that contains all the others, or all but the GPUs'. What it counts beyond them is
    /// recorded.
    void add_whole_node(std::unique_ptr<Meter> meter, record::MeterRow row, CpuList cpus,
                        bool contains_gpus);

    [[nodiscard]] std::size_t meter_count() const { return parts_.size() + (whole_ ? 1 : 0); }

    /// Numbers the meters from `first`, and describes them.
    [[nodiscard]] Sample start(MeterId first, Time now, const BusyTime& busy);

    /// A job on these GPUs starts or ends, so a sample is due at once; but jobs cause at most ten
    /// a second.
    void hurry(Time now, const std::vector<std::string>& board_uuids);

    [[nodiscard]] Time sample_due() const { return sample_due_; }
    [[nodiscard]] Time poll_due() const { return poll_due_; }

    /// `is_last` closes every meter's open window, as missing if need be.
    [[nodiscard]] Sample sample(Time now, const BusyTime& busy, bool is_last);

    /// Takes a power sample for each meter that integrates power.
    void poll(Time now);

private:
    struct Channel {
        std::unique_ptr<Meter> meter;
        record::MeterRow row;
        CpuList cpus;
        Time covered_to = 0;
        Seconds busy_seconds = 0;
        bool is_at_edge = false;
        bool has_warned = false;
        bool was_lost = false;

        Channel(std::unique_ptr<Meter> its_meter, record::MeterRow its_row, CpuList its_cpus);

        void start(MeterId id, Time now, const BusyTime& busy, Sample& sample);
        [[nodiscard]] Window window_to(Time now, const BusyTime& busy, bool is_last) const;
        [[nodiscard]] std::optional<Reading> read(const Window& window, Sample& sample);
        void record(const Window& window, const Reading& reading, Sample& sample);
        void report_faults(Sample& sample);
        bool learn_idle_power(const Window& window, const Reading& reading);
    };

    struct WholeNode {
        Channel channel;
        bool contains_gpus = true;
        Microjoules in_parts = 0;  ///< The other meters' energy since this one's last row.
        Microjoules deficit = 0;   ///< How far the other meters have run ahead of this one.

        void record_rest(const Window& window, Sample& sample);
    };

    void plan_poll(Time now);

    std::vector<Channel> parts_;
    std::optional<WholeNode> whole_;
    Time sample_due_ = never;
    Time poll_due_ = never;
    Time last_hurried_ = -never;
    bool is_hurried_ = false;
};

}  // namespace berth::runtime
