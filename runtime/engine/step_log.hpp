#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/engine/run_log.hpp"
#include "runtime/transport/messages.hpp"

namespace berth::runtime {

/// Turns the lines that ranks report into rows of steps and metrics.
class StepLog {
public:
    /// A job that makes up a name on every line must not fill the coordinator's memory. Names that
    /// were reported and names that were read each have this limit, so neither crowds the other
    /// out.
    static constexpr std::size_t most_metric_names = record::most_metric_names;

    /// Nor must it use up the names of other jobs: past that limit, each rank may add so many.
    static constexpr std::size_t spare_names = 100;

    /// What the log keeps of one running rank.
    struct Reporter {
        record::RankId rank;
        std::int64_t step = no_number;
        std::size_t spares_taken = 0;
        bool has_dropped = false;
        std::size_t rows_of_read_steps = 0;
    };

    /// The run's earlier legs have numbered `earlier_metrics`.
    StepLog(RunLog& log, const std::vector<record::MetricNameRow>& earlier_metrics);

    /// False if the rank has just had its first metric dropped, for being one name too many.
    [[nodiscard]] bool add(Reporter& reporter, const Reported& event);

private:
    using Name = std::pair<std::string, record::MetricSource>;

    void add_step(Reporter& reporter, const ReportLine& line, Time time);
    [[nodiscard]] bool admits(Reporter& reporter, const Name& metric) const;
    void add_metric(const record::RankId& rank, std::int64_t step, const Name& metric,
                    double value);

    RunLog* log_;
    std::map<Name, std::int32_t> metric_numbers_;
    std::size_t reported_names_ = 0;
};

}  // namespace berth::runtime
