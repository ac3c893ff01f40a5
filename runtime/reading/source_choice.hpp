#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/reading/reading.hpp"

namespace berth::runtime {

/// Gives each of a rank's metrics one source, the best that has it, and numbers its values.
class SourceChoice {
public:
    /// A script that makes up a name on every line must not fill the worker's memory.
    static constexpr std::size_t most_names = 1000;

    /// From now on, nothing else gives that metric.
    void note_reported(const std::string& name);

    /// `file` is empty for the rank's output. If two files of one kind give a name, the second's
    /// has its `file` before it, as in "test/loss".
    void add(const Values& reading, const std::string& file, std::vector<ReportLine>& lines);

    /// Call once all is read. A result that was printed just once has more digits in a JSON file.
    void finish(std::vector<ReportLine>& lines);

private:
    /// The values of one name from one kind of source.
    struct Series {
        std::string file;
        std::size_t values = 0;
        double last = 0;
        std::int64_t last_step = 0;
        std::int64_t earlier_steps = 0;  ///< Those before the source last started its count again.
        std::optional<ReportLine> held;  ///< Its last value, if another source had the name then.
    };
    struct Name {
        std::optional<record::MetricSource> chosen;
        std::map<record::MetricSource, Series> sources;
    };
    /// Numbers the readings of a source that names no steps: a step begins when a name comes again.
    struct Counter {
        std::int64_t step = 0;
        std::set<std::string> names;
    };

    [[nodiscard]] std::int64_t step_of(const Values& reading, const std::string& file);
    [[nodiscard]] Name* find_name(Metric& metric, record::MetricSource source,
                                  const std::string& file);

    std::map<std::string, Name> names_;
    std::set<std::string> reported_;
    std::map<std::pair<record::MetricSource, std::string>, Counter> counters_;
};

}  // namespace berth::runtime
