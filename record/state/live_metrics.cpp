#include "record/state/live_metrics.hpp"

#include <algorithm>

#include "record/rows/metric_names.hpp"

namespace berth::record {

void LiveMetricChoice::add(const MetricNameRow& name) {
    Metric& metric = metrics_.emplace_back(Metric{std::hash<std::string>()(name.name)});
    if (is_bookkeeping(name.name)) return;
    if (name.source <= MetricSource::pattern) {
        metric.place = {0, name.metric};
    } else if (is_named_like_a_result(name.name) || name.name == "epoch") {
        metric.place = {1, name.metric};
    } else {
        metric.place = {2, -std::max(name.metric, 0)};  // a script prints its settings first
    }
}

void LiveMetricChoice::keep_if_worth_showing(LiveMetrics& kept, const MetricRow& value) const {
    using Entry = LiveMetrics::value_type;
    const auto number = static_cast<std::size_t>(value.metric);
    if (const auto own = std::ranges::find(kept, number, &Entry::first); own != kept.end()) {
        own->second = value.value;
        return;
    }
    if (number >= metrics_.size() || !metrics_[number].place) return;
    const Metric& metric = metrics_[number];
    // The same name from another source has been taken over.
    std::erase_if(
        kept, [&](const Entry& old) { return metrics_[old.first].name_hash == metric.name_hash; });
    if (kept.size() == most_live_metrics) {
        const auto place = [this](const Entry& entry) { return metrics_[entry.first].place; };
        const auto last = std::ranges::max_element(kept, {}, place);
        if (place(*last) < metric.place) return;
        kept.erase(last);
    }
    kept.emplace(std::ranges::lower_bound(kept, number, {}, &Entry::first), number, value.value);
}

}  // namespace berth::record
