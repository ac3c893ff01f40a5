#include "analysis/report/page_curves.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/results/curves.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

constexpr std::size_t most_curve_charts = 16;
constexpr std::size_t most_lines_in_chart = 100;
constexpr std::size_t most_points_in_page = 200'000;
constexpr std::size_t most_points_in_line = 600;

struct ChartLine {
    const Member* member = nullptr;
    const JobMetric* metric = nullptr;
    Curve curve{0};
};

struct CurveChart {
    std::string_view metric;
    std::vector<ChartLine> lines;
    std::size_t jobs = 0;  ///< All that have the metric.
};

/// Of too many, half are the best, and the others are spread evenly over the rest.
CurveChart chart_of(const std::string& metric, const Report& report, const PageJobs& jobs) {
    CurveChart chart{metric};
    for (const RunCosts& costs : report.runs) {
        const auto name = costs.summary.find_metric(metric);
        chart.jobs += name ? costs.summary.metrics[*name].jobs : 0;
    }
    for (const Member& member : jobs.by_merit()) {
        const JobMetric* last = member.job().metric(member.run->summary.find_metric(metric));
        if (last != nullptr) chart.lines.push_back({&member, last});
    }
    if (const std::size_t count = chart.lines.size(); count > most_lines_in_chart) {
        constexpr std::size_t half = most_lines_in_chart / 2;
        for (std::size_t i = 0; i < half; ++i) {
            chart.lines[half + i] = chart.lines[half + i * (count - half - 1) / (half - 1)];
        }
        chart.lines.resize(most_lines_in_chart);
    }
    return chart;
}

void read_lines(const RunCosts& run, std::size_t most_points, std::vector<CurveChart>& charts) {
    std::vector<ChartLine*> lines;
    std::vector<WantedCurve> wanted;
    for (CurveChart& chart : charts) {
        for (ChartLine& line : chart.lines) {
            if (line.member->run != &run) continue;
            lines.push_back(&line);
            wanted.push_back({line.member->id, line.metric});
        }
    }
    std::vector<Curve> curves = read_curves(run.summary, wanted, most_points);
    for (std::size_t i = 0; i < lines.size(); ++i) lines[i]->curve = std::move(curves[i]);
}

/// Six digits are more than a screen shows, and a third of a double's.
double in_six_digits(double value) {
    return to_double(fmt::format("{:.6g}", value)).value_or(unknown);
}

Json line_fields(const Curve& curve, bool is_by_step) {
    Json across = Json::array();
    Json values = Json::array();
    std::size_t first = 0;
    for (const auto& [step, value] : curve.points()) {
        const std::size_t end = std::min(first + curve.values_per_point(), curve.length());
        const double middle = static_cast<double>(first + 1 + end) / 2;
        across.push_back(std::llround(is_by_step ? step.value : middle));
        values.push_back(in_six_digits(value.value));
        first = end;
    }
    return {{"x", std::move(across)},
            {"y", std::move(values)},
            {"values_per_point", curve.values_per_point()}};
}

Json chart_fields(const CurveChart& chart, const PageJobs& jobs) {
    // The lines share an axis, so one whose steps make no sense has them all counted instead.
    const bool is_by_step = std::ranges::all_of(chart.lines, [](const ChartLine& line) {
        return line.curve.follows_steps() || line.curve.length() <= 1;
    });
    Json lines = Json::array();
    for (const ChartLine& line : chart.lines) {
        lines.emplace_back(line_fields(line.curve, is_by_step))["job"] =
            or_null(jobs.place_of(*line.member->run, line.member->id));
    }
    return {{"metric", chart.metric},
            {"is_by_step", is_by_step},
            {"jobs", chart.jobs},
            {"lines", std::move(lines)}};
}

}  // namespace

Json curve_charts(const Report& report, const PageJobs& jobs,
                  const std::vector<KnownMetric>& metrics) {
    std::vector<CurveChart> charts;
    std::size_t lines = 1;
    for (const KnownMetric& metric : metrics) {
        if (!metric.has_curve || charts.size() == most_curve_charts) continue;
        charts.push_back(chart_of(metric.name, report, jobs));
        lines += charts.back().lines.size();
    }
    const std::size_t most_points =
        std::min(most_points_in_line, most_points_in_page / lines) / 2 * 2;
    for (const RunCosts& run : report.runs) read_lines(run, most_points, charts);

    Json fields = Json::array();
    for (const CurveChart& chart : charts) fields.push_back(chart_fields(chart, jobs));
    return fields;
}

}  // namespace berth::analysis
