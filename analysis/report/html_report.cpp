// Fills the page in page/ with the report's fields and what its charts need.
#include <algorithm>
#include <set>

#include "analysis/report/fields.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/report/page.hpp"
#include "analysis/report/page_curves.hpp"
#include "analysis/report/page_jobs.hpp"
#include "analysis/report/page_timeline.hpp"
#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

/// Trends are most of a large page, so only this many ranks have them, the most uneven jobs first.
constexpr std::size_t most_trends = 2000;

/// The page has so many metrics, and fewer if its jobs would then have more last values than this.
constexpr std::size_t most_metrics_in_page = 200;
constexpr std::size_t most_values_in_page = 200'000;

/// To the microsecond or the microwatt, which saves half the digits.
double trimmed(double value) {
    return std::round(value * 1e6) / 1e6;
}

Json trimmed_all(const auto& values) {
    Json list = Json::array();
    for (const double value : values) list.push_back(trimmed(value));
    return list;
}

Json power_chart(const RunCosts& costs) {
    const PowerCurve& curve = costs.energy.power;
    Json chart{{"start", curve.start}, {"step_seconds", curve.step}};
    for (std::size_t i = 0; i < curve.bins.size(); ++i) {
        const Interval bin = curve.interval_of(i);
        Seconds running = 0;
        for (const record::RunRow& leg : costs.summary.legs) {
            running += bin.within({leg.start, leg.end}).length();
        }
        const auto [jobs, idle] = curve.bins[i];
        if (jobs + idle == 0) running = unknown;
        chart["jobs_watts"].push_back(trimmed(jobs / running));
        chart["idle_watts"].push_back(trimmed(idle / running));
        const Rate& grid = costs.pricing.at(bin.end).tariff.grams_co2_per_kwh;
        chart["grams_per_kwh"].push_back(trimmed(grid.integral(bin) / bin.length()));
    }
    return chart;
}

Json step_charts(const RunCosts& costs, const PageJobs& listed) {
    const RunSummary& run = costs.summary;
    std::vector<std::tuple<double, Seconds, JobId>> jobs;
    for (const JobId id : run.jobs.ids()) {
        if (!listed.place_of(costs, id)) continue;
        if (const double ratio = unevenness(run.jobs[id]); ratio > 0) {
            jobs.emplace_back(ratio, run.jobs[id].seconds, id);
        }
    }
    std::ranges::sort(jobs, std::greater{});

    Json charts = Json::array();
    std::size_t trends = 0;
    for (const auto& [ratio, seconds, id] : jobs) {
        const bool has_trend = trends < most_trends;
        Json ranks = Json::array();
        for (const RankSummary& rank : run.jobs[id].last_ranks()) {
            if (rank.steps == 0) continue;
            ++trends;
            ranks.push_back({{"rank", rank.id.rank},
                             {"slot", index_of(rank.slot)},
                             {"count", rank.steps},
                             {"seconds", rank.seconds ? trimmed_all(*rank.seconds) : Json()},
                             {"compute_seconds",
                              rank.compute_seconds ? trimmed_all(*rank.compute_seconds) : Json()},
                             {"trend", has_trend ? trimmed_all(rank.trend) : Json::array()}});
        }
        charts.push_back(
            {{"job", or_null(listed.place_of(costs, id))}, {"ranks", std::move(ranks)}});
    }
    return charts;
}

Json charts_of(const RunCosts& costs, const PageJobs& listed) {
    const RunSummary& run = costs.summary;
    Json slots = Json::array();
    for (const record::SlotRow& slot : run.slots) {
        slots.push_back({{"node", slot.node},
                         {"slot", slot.number},
                         {"device", slot.device},
                         {"scores", run.scores[slot.slot]}});
    }
    return {{"slots", std::move(slots)},
            {"holdings", holdings_chart(costs, listed)},
            {"power", power_chart(costs)},
            {"steps", step_charts(costs, listed)}};
}

Json page_job_fields(const RunCosts& costs, JobId id, const std::set<std::string_view>& metrics) {
    Json fields = job_fields(costs, id);
    for (const char* group : {"metrics", "metric_means", "metric_sources"}) {
        Json kept = Json::object();
        for (const auto& [name, value] : fields[group].items()) {
            if (metrics.contains(name)) kept[name] = value;
        }
        fields[group] = std::move(kept);
    }
    return fields;
}

Json advice_in_parts(const Report& report) {
    Json all = Json::array();
    for (const Advice& advice : report.advice) {
        all.push_back({{"run", advice.run},
                       {"finding", advice.finding},
                       {"lines", advice.lines},
                       {"outcome", advice.outcome}});
    }
    return all;
}

Json page_data(const Report& report) {
    std::vector<KnownMetric> metrics = metrics_in_order(report.runs);
    const PageJobs listed(report, metrics);
    const std::size_t all_metrics = metrics.size();
    metrics.resize(std::min(
        {all_metrics, most_metrics_in_page, most_values_in_page / (listed.by_merit().size() + 1)}));
    std::set<std::string_view> names;
    Json described = Json::array();
    for (const KnownMetric& metric : metrics) {
        names.insert(metric.name);
        described.push_back({{"name", metric.name},
                             {"is_lower_better", metric.better == Better::lower},
                             {"is_incidental", metric.is_incidental}});
    }

    Json jobs = Json::array();
    Json charts = Json::array();
    std::map<std::string_view, std::size_t> unlisted;
    for (const RunCosts& costs : report.runs) {
        for (const JobId id : costs.jobs.ids()) {
            if (listed.place_of(costs, id)) {
                jobs.push_back(page_job_fields(costs, id, names));
            } else {
                ++unlisted[name_of(costs.summary.jobs[id].job.state)];
            }
        }
        charts.push_back(charts_of(costs, listed));
    }
    Json data = report_fields(report, Json::array());
    // An ordered object copies its members when it grows, so the large ones come last.
    data.update({{"paragraph", paper_report(report)},
                 {"unlisted_jobs", unlisted},
                 {"metrics", std::move(described)},
                 {"unlisted_metrics", all_metrics - metrics.size()},
                 {"curves", nullptr},
                 {"charts", nullptr}});
    data["advice"] = advice_in_parts(report);
    data["curves"] = curve_charts(report, listed, metrics);
    data["charts"] = std::move(charts);
    data["jobs"] = std::move(jobs);
    return data;
}

std::string escaped(std::string_view text, const std::array<std::string_view, 3>& escapes) {
    constexpr std::string_view special = "<>&";
    std::string safe;
    for (const char letter : text) {
        const std::size_t which = special.find(letter);
        safe += which == std::string_view::npos ? std::string_view(&letter, 1) : escapes.at(which);
    }
    return safe;
}

/// In one pass, so that a marker in a job's name stays text.
std::string filled(std::string_view page,
                   const std::map<std::string_view, std::string_view>& parts) {
    std::string whole;
    for (std::size_t open = 0; (open = page.find("{{")) != std::string_view::npos;) {
        const std::size_t close = page.find("}}", open);
        whole.append(page.substr(0, open))
            .append(parts.at(page.substr(open + 2, close - open - 2)));
        page.remove_prefix(close + 2);
    }
    return whole.append(page);
}

}  // namespace

std::string html_report(const Report& report) {
    const Json data = page_data(report);
    const std::string json = escaped(data.dump(-1, ' ', false, Json::error_handler_t::replace),
                                     {"\\u003c", "\\u003e", "\\u0026"});
    const std::string text = escaped(short_report(report), {"&lt;", "&gt;", "&amp;"});
    return filled(page::html(),
                  {{"style", page::css()}, {"script", page::js()}, {"data", json}, {"text", text}});
}

}  // namespace berth::analysis
