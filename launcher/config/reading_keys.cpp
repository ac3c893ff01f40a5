#include "launcher/config/reading_keys.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "runtime/reading/patterns.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_patterns = 100;

runtime::MetricPattern read_pattern(const Setting& entry) {
    const std::string& name = entry.key();
    if (name.empty() || name.size() > runtime::longest_metric_name || on_one_line(name) != name ||
        name.find_first_of(" =") != std::string::npos) {
        entry.reject(fmt::format("cannot name a metric; use up to {} bytes, with no space and no =",
                                 runtime::longest_metric_name));
    }
    if (entry.is_table()) {
        entry.reject(
            R"(is a table; put a name that has a dot in quotes, as in "val.loss" = '...')");
    }
    runtime::MetricPattern pattern{name, entry.text()};
    const std::string fault = runtime::CompiledPattern(pattern).fault();
    if (!fault.empty()) entry.reject("is a pattern that " + fault);
    return pattern;
}

}  // namespace

void read_metrics_key(const JobSection& job, runtime::JobTemplate& job_template) {
    runtime::ReadingRules& rules = job_template.reading;
    const std::optional<Setting> key = job.find("metrics");
    // A built-in reports all that it has, and a replica's output is a server's log.
    rules.is_on = !job.is_variant() && (!job_template.workload || job.sets("metrics"));
    if (!key) return;
    if (key->is_list()) {
        key->reject(R"(must be "auto", "none", or a table of names and patterns, as in )"
                    "{ acc = 'Accuracy: ([0-9.]+)%' }");
    }
    if (!key->is_table()) {
        rules.is_on &= key->one_of({"auto", "none"}) == "auto";
        return;
    }
    const std::vector<Setting> entries = key->entries();
    if (entries.empty() || entries.size() > most_patterns) {
        key->reject(fmt::format(R"(has {}; give from 1 to {}, or write "auto" or "none")",
                                counted(entries.size(), "pattern"), most_patterns));
    }
    for (const Setting& entry : entries) rules.patterns.push_back(read_pattern(entry));
}

}  // namespace berth::launcher
