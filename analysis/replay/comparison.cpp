#include "analysis/replay/comparison.hpp"

#include <fmt/format.h>

#include "analysis/text/json.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

std::string costs_as_text(const Comparison& comparison) {
    TextTable table(
        {"placement", "order", ">kWh", ">CO2e", ">electricity", ">cloud low", ">cloud high"});
    for (const PolicyResult& result : comparison.results) {
        if (!result.cost) return "";
        const Footprint footprint = result.cost->footprint();
        const CloudCost& cloud = result.cost->cloud;
        table.add({std::string(name_of(result.placement)), std::string(name_of(result.order)),
                   rounded(footprint.energy_kwh), mass(footprint.co2_kg),
                   dollars(footprint.electricity_usd), dollars(cloud.low_usd),
                   dollars(cloud.high_usd)});
    }
    return "\nEstimated cost of the whole run, from each slot's idle power and what each job "
           "added:\n\n" +
           table.render();
}

Json result_fields(const Workload& workload, const PolicyResult& result) {
    const Metrics& metrics = result.metrics;
    Json fields{{"placement", name_of(result.placement)},
                {"order", name_of(result.order)},
                {"mean_jct_s", metrics.mean_jct},
                {"geomean_jct_s", metrics.geomean_jct},
                {"p99_jct_s", metrics.p99_jct},
                {"max_jct_s", metrics.max_jct},
                {"makespan_s", metrics.makespan},
                {"utilisation", metrics.utilisation},
                {"restarts", metrics.restarts}};
    if (result.cost) {
        const Footprint footprint = result.cost->footprint();
        const CloudCost& cloud = result.cost->cloud;
        fields.update({{"energy_kwh", footprint.energy_kwh},
                       {"co2_kg", footprint.co2_kg},
                       {"electricity_usd", footprint.electricity_usd},
                       {"cloud_usd_low", cloud.low_usd},
                       {"cloud_usd_high", cloud.high_usd}});
    }
    Json& jobs = fields["jobs"] = Json::array();
    for (std::size_t i = 0; i < workload.jobs.size(); ++i) {
        const auto number = to_integer(workload.names[i]);
        const JobOutcome& outcome = result.outcomes[i];
        jobs.push_back({{"job", number ? Json(*number) : Json(workload.names[i])},
                        {"submit_s", workload.jobs[i].submit},
                        {"start_s", outcome.start},
                        {"finish_s", outcome.finish},
                        {"restarts", outcome.restarts}});
    }
    return fields;
}

}  // namespace

PolicyResult result_of(const Simulation& simulation, const Workload& workload,
                       const Replay* replay) {
    PolicyResult result{simulation.policy.placement, simulation.policy.order};
    if (replay != nullptr) {
        Replayed replayed = replay->run(simulation, workload.jobs);
        result.outcomes = std::move(replayed.outcomes);
        result.cost = replayed.cost;
    } else {
        result.outcomes = simulate(simulation, workload.jobs);
    }
    result.metrics = measure(workload.jobs, result.outcomes, simulation.truth.cluster.slots.size());
    return result;
}

std::string comparison_as_text(const Comparison& comparison) {
    const bool compares = comparison.results.size() > 1;
    TextTable table({"placement", "order", ">mean JCT", compares ? ">vs first" : "", ">geomean JCT",
                     ">p99 JCT", ">worst JCT", ">makespan", compares ? ">vs first" : "",
                     ">utilisation", ">restarts"});
    const Metrics& first = comparison.results.front().metrics;
    const auto ratio = [&](double own, double firsts) {
        return compares ? fmt::format("{:.3f}", own / firsts) : "";
    };
    for (const auto& [placement, order, outcomes, metrics, cost] : comparison.results) {
        table.add(
            {std::string(name_of(placement)), std::string(name_of(order)),
             duration(metrics.mean_jct), ratio(metrics.mean_jct, first.mean_jct),
             duration(metrics.geomean_jct), duration(metrics.p99_jct), duration(metrics.max_jct),
             duration(metrics.makespan), ratio(metrics.makespan, first.makespan),
             fmt::format("{:.1f}%", 100 * metrics.utilisation), std::to_string(metrics.restarts)});
    }
    return fmt::format("{}\nJCT is a job's time from submission to finish.\n\n{}{}",
                       comparison.setting, table.render(), costs_as_text(comparison));
}

std::string comparison_as_json(const Comparison& comparison) {
    Json results = Json::array();
    for (const PolicyResult& result : comparison.results) {
        results.push_back(result_fields(comparison.workload, result));
    }
    Json all{{"source", "simulated"}, {"setting", comparison.setting}};
    if (comparison.recorded_makespan) all["recorded_makespan_s"] = *comparison.recorded_makespan;
    all.update(results.front());
    if (results.size() > 1) all["results"] = std::move(results);
    return json_text(all);
}

}  // namespace berth::analysis
