#pragma once

#include <memory>
#include <string>
#include <vector>

#include "policies/cluster/cluster.hpp"
#include "runtime/meters/busy_time.hpp"
#include "runtime/meters/meter.hpp"
#include "runtime/record/rows.hpp"

namespace berth {

/// Reads one worker's meters and turns the readings into rows of the record. Each meter's rows
/// cover the run without gap or overlap.
class Sampler {
public:
    /// `cpus` are the threads that draw power through the meter; none for a GPU's.
    void add(std::unique_ptr<Meter> meter, MeterRow row, CpuList cpus = {});

    [[nodiscard]] std::size_t meter_count() const { return channels_.size(); }

    /// Numbers the meters from `first`, and returns their descriptions.
    [[nodiscard]] std::vector<Row> start(MeterId first, Time now, const BusyTime& busy);

    /// The next reading is due at once, or as soon after the last as the hardware can resolve.
    void hurry();

    [[nodiscard]] Time due() const { return due_; }

    /// `is_last` closes every meter's open window, as missing if need be.
    [[nodiscard]] std::vector<Row> sample(Time now, const BusyTime& busy, bool is_last);

private:
    struct Channel {
        std::unique_ptr<Meter> meter;
        MeterRow row;
        CpuList cpus;
        Time covered_to = 0;
        Seconds busy_seconds = 0;

        void sample(Time now, Seconds busy_now, bool is_last, std::vector<Row>& rows);
        bool learn_idle_power(const Window& window, const Reading& reading);
    };

    std::vector<Channel> channels_;
    Time sampled_ = never;
    Time due_ = never;
};

}  // namespace berth
