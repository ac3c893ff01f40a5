#include "record/state/live_metrics.hpp"

#include <algorithm>

#include "record/rows/metric_names.hpp"

namespace berth::record {
namespace {

/// The lowest is shown first. A script prints its settings before its results, so among other
/// names the later ones are the better guess.
std::pair<int, std::int32_t> place_in_view(const MetricNameRow& metric) {
    if (metric.source <= MetricSource::pattern) return {0, metric.metric};
    if (is_named_like_a_result(metric.name) || metric.name == "epoch") return {1, metric.metric};
    return {2, -metric.metric};
}

}  // namespace

void keep_if_worth_showing(LiveMetrics& kept, const MetricRow& value,
                           const std::vector<MetricNameRow>& names) {
    using Entry = LiveMetrics::value_type;
    const auto number = static_cast<std::size_t>(value.metric);
    if (const auto own = std::ranges::find(kept, number, &Entry::first); own != kept.end()) {
        own->second = value.value;
        return;
    }
    if (number >= names.size() || is_bookkeeping(names[number].name)) return;
    // The same name from another source has been taken over.
    std::erase_if(kept,
                  [&](const Entry& old) { return names[old.first].name == names[number].name; });
    if (kept.size() == most_live_metrics) {
        const auto place = [&](const Entry& entry) { return place_in_view(names[entry.first]); };
        const auto last = std::ranges::max_element(kept, {}, place);
        if (place(*last) < place_in_view(names[number])) return;
        kept.erase(last);
    }
    kept.emplace(std::ranges::lower_bound(kept, number, {}, &Entry::first), number, value.value);
}

}  // namespace berth::record
