#include "analysis/results/metric_order.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "record/rows/metric_names.hpp"

namespace berth::analysis {
namespace {

constexpr std::string_view words_for_lower =
    "bpb bpc cer err error fid loss mae mape mse nll perplexity ppl rmse wer";
constexpr std::string_view words_for_held_out = "dev eval test val valid validation";
constexpr std::string_view words_for_incidental =
    "batch decay elapsed epoch epochs eta flos fps grad hp iter iteration lr learning mem memory "
    "momentum ms norm num per runtime samples scale sec seconds seed size step steps throughput "
    "time tokens weight";

/// Whether a word of the name, such as "val" or "acc" in "val/acc1", is in the list.
bool has_word_of(std::string_view name, std::string_view list) {
    const std::string lower = lower_case(name);
    return std::ranges::any_of(split(lower, "_/.-@:()"), [&](std::string_view word) {
        return is_listed(word, list) ||
               is_listed(word.substr(0, word.find_last_not_of("0123456789") + 1), list);
    });
}

Better better_by_name(std::string_view name) {
    // A loss scale, a loss weight and mixed precision are settings.
    if (!record::is_named_like_a_result(name) || has_word_of(name, "scale weight mixed")) {
        return Better::not_known;
    }
    return has_word_of(name, words_for_lower) ? Better::lower : Better::higher;
}

/// What is known of a name over all the runs.
struct MetricTraits {
    MetricSummary summary;
    Better of_study = Better::not_known;
    std::size_t runs = 0;
};

std::map<std::string_view, MetricTraits> traits_in(std::span<const RunCosts> runs) {
    std::map<std::string_view, MetricTraits> traits;
    for (const RunCosts& costs : runs) {
        const RunSummary& run = costs.summary;
        const bool maximizes = run.study && run.study->row.maximizes != 0;
        for (const MetricSummary& metric : run.metrics) {
            if (metric.jobs == 0) continue;
            MetricTraits& all = traits[metric.name];
            all.summary.jobs += metric.jobs;
            all.summary.is_asked_for |= metric.is_asked_for;
            all.summary.has_curve |= metric.has_curve;
            all.summary.differs |= metric.differs;
            ++all.runs;
            if (run.is_metric_of_study(metric.name)) {
                all.of_study = maximizes ? Better::higher : Better::lower;
            }
        }
    }
    return traits;
}

std::set<std::string_view> parameter_names_in(std::span<const RunCosts> runs) {
    std::set<std::string_view> names;
    for (const RunCosts& costs : runs) {
        for (const JobSummary& job : costs.summary.jobs) {
            for (const record::ParameterRow& row : job.parameters) names.insert(row.name);
        }
    }
    return names;
}

}  // namespace

std::vector<KnownMetric> metrics_in_order(std::span<const RunCosts> runs) {
    const std::set<std::string_view> parameters = parameter_names_in(runs);
    using Order = std::tuple<bool, bool, bool, bool, bool, bool>;
    std::vector<std::pair<Order, KnownMetric>> ordered;
    for (const auto& [name, traits] : traits_in(runs)) {
        const MetricSummary& summary = traits.summary;
        const bool is_of_study = traits.of_study != Better::not_known;
        const Better better = is_of_study ? traits.of_study : better_by_name(name);
        const bool is_result = better != Better::not_known;
        const bool varies = summary.has_curve || summary.differs;
        const bool is_constant = !varies && summary.jobs > traits.runs && !summary.is_asked_for;
        const bool is_incidental = !is_result && (is_constant || parameters.contains(name) ||
                                                  has_word_of(name, words_for_incidental));
        const Order order{!is_of_study,
                          is_incidental,
                          !summary.is_asked_for,
                          !is_result,
                          !has_word_of(name, words_for_held_out),
                          !varies && !summary.is_asked_for};
        ordered.emplace_back(
            order, KnownMetric{std::string(name), better, summary.has_curve, is_incidental});
    }
    std::ranges::stable_sort(ordered, {}, &std::pair<Order, KnownMetric>::first);
    std::vector<KnownMetric> metrics;
    metrics.reserve(ordered.size());
    for (auto& [order, metric] : ordered) metrics.push_back(std::move(metric));
    return metrics;
}

std::string list_metrics(std::span<const KnownMetric> metrics) {
    constexpr std::size_t most_names_listed = 40;
    std::string text;
    const std::size_t listed = std::min(metrics.size(), most_names_listed);
    for (const KnownMetric& metric : metrics.first(listed)) {
        text += (text.empty() ? "" : ", ") + on_one_line(metric.name);
    }
    if (listed < metrics.size()) text += fmt::format(" and {} more", metrics.size() - listed);
    return text;
}

std::string suggest_metric(std::string_view name, const std::vector<KnownMetric>& metrics) {
    if (metrics.empty()) return "no metric was found in what the jobs printed, wrote or reported";
    Words names;
    for (const KnownMetric& metric : metrics) names.emplace_back(metric.name);
    std::string guess = suggest(name, names);
    if (!guess.ends_with('?')) {
        // "accuracy" is far from "eval_accuracy" by its letters, and yet is what was meant.
        const auto longer = std::ranges::find_if(names, [&](std::string_view known) {
            return lower_case(known).find(lower_case(name)) != std::string::npos;
        });
        guess = longer == names.end() ? "" : fmt::format("did you mean {}?", in_quotes(*longer));
    }
    return fmt::format("{} jobs have {}", guess.empty() ? "the" : guess + " The",
                       list_metrics(metrics));
}

}  // namespace berth::analysis
