#include "runtime/reading/source_choice.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "record/secrets/secrets.hpp"

namespace berth::runtime {

using record::MetricSource;

void SourceChoice::note_reported(const std::string& name) {
    reported_.insert(name);
}

std::int64_t SourceChoice::step_of(const Values& reading, const std::string& file) {
    if (reading.step) return *reading.step;
    Counter& counter = counters_[{reading.source, file}];
    const auto is_again = [&](const Metric& metric) { return counter.names.contains(metric.name); };
    if (std::ranges::any_of(reading.metrics, is_again) || counter.names.size() > most_names) {
        ++counter.step;
        counter.names.clear();
    }
    for (const Metric& metric : reading.metrics) counter.names.insert(metric.name);
    return counter.step;
}

/// Null if the value is to be dropped.
SourceChoice::Name* SourceChoice::find_name(Metric& metric, MetricSource source,
                                            const std::string& file) {
    if (const auto known = names_.find(metric.name); known != names_.end()) {
        const auto series = known->second.sources.find(source);
        if (series != known->second.sources.end() && series->second.file != file) {
            // The Trainer writes each result into two files.
            const bool is_copy =
                source == MetricSource::json && series->second.last == metric.value;
            if (is_copy || metric.name == "epoch") return nullptr;
            metric.name = file + "/" + metric.name;
        }
    }
    if (reported_.contains(metric.name)) return nullptr;
    if (const auto known = names_.find(metric.name); known != names_.end()) return &known->second;

    // Settings that a script prints first must leave room for its results.
    const std::size_t most = most_names * (record::is_named_like_a_result(metric.name) ? 2 : 1);
    const bool is_secret = record::is_secret(metric.name, fmt::to_string(metric.value)) ||
                           !record::secrets_in(metric.name).empty();
    return names_.size() < most && !is_secret ? &names_[metric.name] : nullptr;
}

void SourceChoice::add(const Values& reading, const std::string& file,
                       std::vector<ReportLine>& lines) {
    const MetricSource source = reading.source;
    const std::int64_t step = step_of(reading, file);
    const std::size_t first_line = lines.size();
    for (Metric metric : reading.metrics) {
        Name* name = find_name(metric, source, file);
        if (name == nullptr) continue;
        Series& series = name->sources.try_emplace(source, Series{file}).first->second;
        constexpr auto most = static_cast<std::int64_t>(highest_step);
        if (step < series.last_step) {
            series.earlier_steps = std::min(series.earlier_steps + series.last_step + 1, most);
        }
        series.last_step = step;
        series.last = metric.value;
        ++series.values;
        ReportLine line{.step = series.earlier_steps + step,
                        .metrics = {std::move(metric)},
                        .source = source,
                        .epoch = reading.epoch};

        // One last value in a file does not take the place of a whole curve.
        const MetricSource chosen = name->chosen.value_or(source);
        const bool would_lose_curve = source != MetricSource::pattern && series.values == 1 &&
                                      chosen < MetricSource::json &&
                                      name->sources[chosen].values > 1;
        if (source > chosen || would_lose_curve) {
            series.held = std::move(line);
            continue;
        }
        name->chosen = source;
        if (auto held = std::exchange(series.held, std::nullopt)) lines.push_back(std::move(*held));
        if (lines.size() > first_line && lines.back().step == line.step &&
            lines.back().epoch == line.epoch && !lines.back().metric(line.metrics.front().name)) {
            lines.back().metrics.push_back(std::move(line.metrics.front()));
        } else {
            lines.push_back(std::move(line));
        }
    }
}

void SourceChoice::finish(std::vector<ReportLine>& lines) {
    for (auto& [text, name] : names_) {
        if (name.chosen != MetricSource::output || name.sources[MetricSource::output].values > 1 ||
            reported_.contains(text)) {
            continue;
        }
        if (auto& held = name.sources[MetricSource::json].held) lines.push_back(std::move(*held));
    }
    names_.clear();
}

}  // namespace berth::runtime
