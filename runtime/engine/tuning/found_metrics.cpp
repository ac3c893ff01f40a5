#include "runtime/engine/tuning/found_metrics.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"

namespace berth::runtime {
namespace {

constexpr std::size_t most_names_listed = 12;

std::set<std::string> letter_pairs(std::string_view name) {
    const std::string text = " " + lower_case(name) + " ";
    std::set<std::string> pairs;
    for (std::size_t i = 0; i + 1 < text.size(); ++i) pairs.insert(text.substr(i, 2));
    return pairs;
}

/// The share of letter pairs in common. Unlike an edit distance, it puts "eval_accuracy" nearer to
/// "acc" than "lr" is.
double likeness(const std::set<std::string>& one, const std::set<std::string>& other) {
    const auto shared =
        std::ranges::count_if(one, [&](const std::string& pair) { return other.contains(pair); });
    return static_cast<double>(shared) / static_cast<double>(one.size() + other.size());
}

}  // namespace

void FoundMetrics::add(const ReportLine& line) {
    for (const Metric& metric : line.metrics) {
        if (names_.size() < record::most_metric_names) names_.insert(metric.name);
    }
}

std::string FoundMetrics::nearest_to(std::string_view wanted) const {
    const std::set<std::string> pairs = letter_pairs(wanted);
    std::vector<std::pair<double, std::string_view>> ranked;
    ranked.reserve(names_.size());
    for (const std::string& name : names_) {
        ranked.emplace_back(-likeness(pairs, letter_pairs(name)), name);
    }
    std::ranges::sort(ranked);
    Words listed;
    for (const auto& [distance, name] : ranked) {
        listed.push_back(listed.size() < most_names_listed ? name : "...");
        if (listed.size() > most_names_listed) break;
    }
    return fmt::to_string(fmt::join(listed, " "));
}

}  // namespace berth::runtime
