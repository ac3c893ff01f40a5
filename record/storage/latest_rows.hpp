// What a checkpoint keeps of a run's rows: the latest revision of each event, which is any row
// that is no sample, and the few samples that the fold needs.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "record/state/live_metrics.hpp"
#include "record/storage/row_codec.hpp"

namespace berth::record {

/// Keeps the rows encoded, as a long queue's would otherwise outweigh the rest of the coordinator.
class LatestEvents {
public:
    void add(const Row& row);

    /// Drops each row that a later one revises, and puts the rest in the order of their keys.
    void settle();

    [[nodiscard]] std::size_t count(const Table& table) const {
        return tables_.at(table.index).size();
    }
    void read(const Table& table, std::size_t first, std::size_t end, const OnRow& on_row) const;

private:
    struct Place {
        std::uint32_t page = 0;
        std::uint32_t offset = 0;
        std::uint32_t size = 0;
    };

    template <typename RowType>
    void settle(const Table& table);

    RowEncoder encoder_;
    mutable RowDecoder decoder_{current_schema()};
    std::vector<std::string> pages_;
    std::array<std::deque<Place>, table_count> tables_;
};

/// RunState::apply gives the same state from these as from all the samples.
class LatestSamples {
public:
    /// Takes samples in order, and the metrics' names before their values.
    void add(const Row& row);
    void for_each(const OnRow& on_row) const;

private:
    struct Steps {
        StepRow highest;
        StepRow latest;
    };

    struct Metrics {
        std::int32_t attempt = 0;
        LiveMetrics values;
    };

    void add_step(const StepRow& step);
    void add_metric(const MetricRow& value);

    std::map<MeterId, EnergyRow> readings_;
    std::map<SlotId, CpuUseRow> cpu_use_;
    std::map<std::pair<JobId, std::int32_t>, Steps> steps_;  ///< By job and attempt.
    std::map<JobId, Metrics> metrics_;
    LiveMetricChoice live_metrics_;
};

}  // namespace berth::record
