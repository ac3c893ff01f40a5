#include <fmt/format.h>

#include "analysis/pricing/pricing.hpp"
#include "analysis/text/json.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/clock.hpp"
#include "launcher/commands/serving_options.hpp"
#include "launcher/commands/site_options.hpp"
#include "launcher/terminal/console.hpp"
#include "policies/mixing/carbon_simulator.hpp"
#include "record/folder/run_folder.hpp"

namespace berth::launcher {
namespace {

/// Many pools are tried, and each only has to be ranked.
constexpr std::size_t usual_requests = 4000;

Syntax simulate_carbon_syntax() {
    return {"simulate carbon", "[DIR]",
            "Follows the grid's intensity (--carbon FILE) with a steady load, and plans the mix of "
            "variants\n"
            "as berth serve would. DIR is the folder of a service, which has the tables.",
            with_site_options(with_serving_options(
                {{"rate", "R", "requests a second"},
                 {"accuracy-floor", "A", "the least mean accuracy"},
                 {"accuracy-weight", "W",
                  "or what accuracy counts against carbon, from 0 to 1 (default 0.9)"},
                 {"layouts", "FILE",
                  "variant, accuracy, device, devices, replicas, instance, idle_watts, busy_watts"},
                 {"method", "M,...", "berth (the default), exhaustive, clover, or all"}})),
            "berth simulate carbon service1 --qos-ms 20 --rate 5000 --carbon grid.csv"};
}

analysis::Json fields_of(const CarbonOutcome& outcome, const Layouts& layouts, double pue) {
    analysis::Json periods = analysis::Json::array();
    for (const auto& [grid, mix] : outcome.periods) {
        analysis::Json period{{"start", grid.interval.start},
                              {"carbon_g_per_kwh", grid.value},
                              {"watts", mix.cost_rate},
                              {"accuracy", mix.accuracy}};
        for (std::size_t i = 0; i < layouts.variants.size(); ++i) {
            period["shares"][layouts.variants[i]] = mix.shares[i];
        }
        const DeploymentPlan& plan = outcome.plans[mix.plan];
        for (std::size_t i = 0; i < plan.size(); ++i) {
            if (plan[i].jobs == 0) continue;
            const ReplicaConfig& config = layouts.catalogue.configs[i];
            period["lineup"].push_back(
                {{"variant", layouts.variants[config.deployment]},
                 {"device", layouts.devices[config.kind]},
                 {"devices", plan[i].jobs},
                 {"replicas_each", config.sharings[plan[i].sharing].replicas}});
        }
        periods.push_back(std::move(period));
    }
    return {{"co2_kg", pue * outcome.grams / 1000},
            {"accuracy", outcome.accuracy},
            {"score", outcome.score},
            {"carries_the_load", outcome.carries_the_load},
            {"trials", outcome.trials},
            {"switches", outcome.switches},
            {"base_co2_kg", pue * outcome.base_grams / 1000},
            {"base_accuracy", outcome.base_accuracy},
            {"fixed_co2_kg", pue * outcome.fixed_grams / 1000},
            {"source", "simulated"},
            {"periods", std::move(periods)}};
}

std::string as_text(const analysis::Json& results, Seconds length) {
    analysis::TextTable table({"method", ">CO2e", ">accuracy", ">saving on the most accurate",
                               ">on a fixed mix as accurate", ">trials", ">switches", ""});
    for (const analysis::Json& result : results) {
        const auto saving_on = [&](const char* other) {
            return fmt::format(
                "{:.1f}%",
                100 * (1 - result["co2_kg"].get<double>() / result[other].get<double>()) + 1e-9);
        };
        table.add({result["method"], analysis::mass(result["co2_kg"]),
                   fmt::format("{:.4g}", result["accuracy"].get<double>()),
                   saving_on("base_co2_kg"), saving_on("fixed_co2_kg"), result["trials"].dump(),
                   result["switches"].dump(),
                   result["carries_the_load"] == true ? "" : "misses the target"});
    }
    return fmt::format(
        "{}\nSimulated over {}, all at the same load. Power is modelled, and a switch is free.\n",
        table.render(), analysis::duration(length));
}

CarbonScenario scenario_in(const CommandLine& line, const LatencyTable& latencies,
                           const Layouts& layouts, const analysis::Pricing& pricing, Time now) {
    const Rate& grid = pricing.tariff.grams_co2_per_kwh;
    CarbonScenario scenario{
        .catalogue = layouts.catalogue,
        .test = load_test_in(line, latencies),
        .goal = {line.number("accuracy-weight", 0, 1).value_or(0.9),
                 line.number("accuracy-floor", 0, std::ranges::max(layouts.catalogue.accuracies))},
        .load = line.number("rate", 1e-3, highest_rate).value_or(0),
        .grid = grid,
        .span = grid.is_constant() ? Interval{now, now + seconds_per_day} : grid.extent()};
    scenario.seed = scenario.test.first_seed;
    if (!line.has("requests")) scenario.test.requests = usual_requests;
    if (const auto gap = pricing.describe_gap(scenario.span)) throw InputError(*gap);
    return scenario;
}

}  // namespace

ExitStatus simulate_carbon_command(const Arguments& arguments) {
    const CommandLine line(simulate_carbon_syntax(), arguments);
    const Format format = line.format();
    std::ignore = line.required("rate");
    const std::vector<MixMethod> methods = line.choices_or_default<MixMethod>("method");
    if (line.has("accuracy-floor") &&
        (line.has("accuracy-weight") || std::ranges::count(methods, MixMethod::clover) > 0)) {
        line.reject(
            "--accuracy-floor goes with neither --accuracy-weight nor clover's method, which needs "
            "a weight");
    }
    const LatencyTable latencies = latencies_in(line);
    const Layouts layouts =
        read_layouts(table_path(line, "layouts", record::RunFolder{}.layout_table()), latencies);
    const Time now = Clock().now();
    const analysis::Pricing pricing(site_in(line), {now, now + seconds_per_day});
    const CarbonScenario scenario = scenario_in(line, latencies, layouts, pricing, now);

    analysis::Json results = analysis::Json::array();
    bool carries_the_load = true;
    for (const MixMethod method : methods) {
        const CarbonOutcome outcome = simulate_carbon(scenario, method);
        carries_the_load &= outcome.carries_the_load;
        results.push_back({{"method", name_of(method)}});
        results.back().update(fields_of(outcome, layouts, pricing.tariff.pue));
    }
    print_result(format == Format::text ? as_text(results, scenario.span.length())
                                        : analysis::json_text(analysis::one_or_all(results)));
    return carries_the_load ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace berth::launcher
