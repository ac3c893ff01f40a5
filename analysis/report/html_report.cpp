// Fills the page in page/ with the report's fields and what its charts need.
#include <algorithm>

#include "analysis/report/fields.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/report/page.hpp"
#include "policies/core/named.hpp"
#include "policies/core/statistics.hpp"

namespace berth::analysis {
namespace {

/// Trends are most of a large page, so only this many ranks have them, the most uneven jobs first.
constexpr std::size_t most_trends = 2000;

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

/// The slowest rank's median over the median rank's.
double unevenness(const JobSummary& job) {
    std::vector<double> medians;
    for (const RankSummary& rank : job.last_ranks()) {
        if (const auto& spread = rank.compute_seconds ? rank.compute_seconds : rank.seconds) {
            medians.push_back(spread->at(2));
        }
    }
    if (medians.empty()) return 0;
    return median(medians) > 0 ? std::ranges::max(medians) / median(medians) : 1;
}

Json step_charts(const RunSummary& run, std::size_t first_job) {
    std::vector<std::tuple<double, Seconds, JobId>> jobs;
    for (const JobId id : run.jobs.ids()) {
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
        charts.push_back({{"job", first_job + index_of(id)}, {"ranks", std::move(ranks)}});
    }
    return charts;
}

Json charts_of(const RunCosts& costs, std::size_t first_job) {
    const RunSummary& run = costs.summary;
    Json slots = Json::array();
    for (const record::SlotRow& slot : run.slots) {
        slots.push_back({{"node", slot.node},
                         {"slot", slot.number},
                         {"device", slot.device},
                         {"scores", run.scores[slot.slot]}});
    }
    Json holdings = Json::array();
    for (const JobId id : run.jobs.ids()) {
        for (const record::AttemptRow& attempt : run.jobs[id].attempts) {
            for (const RankSummary& rank : run.jobs[id].ranks_of(attempt.attempt)) {
                holdings.push_back({first_job + index_of(id), index_of(rank.slot), rank.held.start,
                                    rank.held.end, name_of(attempt.state)});
            }
        }
    }
    return {{"slots", std::move(slots)},
            {"holdings", std::move(holdings)},
            {"power", power_chart(costs)},
            {"steps", step_charts(run, first_job)}};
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
    Json charts = Json::array();
    std::size_t first_job = 0;
    for (const RunCosts& costs : report.runs) {
        charts.push_back(charts_of(costs, first_job));
        first_job += costs.jobs.size();
    }
    Json data = report_fields(report);
    data["paragraph"] = paper_report(report);
    data["charts"] = std::move(charts);

    const std::string json = escaped(data.dump(-1, ' ', false, Json::error_handler_t::replace),
                                     {"\\u003c", "\\u003e", "\\u0026"});
    const std::string text = escaped(short_report(report), {"&lt;", "&gt;", "&amp;"});
    return filled(page::html(),
                  {{"style", page::css()}, {"script", page::js()}, {"data", json}, {"text", text}});
}

}  // namespace berth::analysis
