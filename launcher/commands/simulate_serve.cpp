#include <fmt/format.h>

#include "analysis/report/service_report.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "launcher/commands/serving_options.hpp"
#include "launcher/terminal/console.hpp"

namespace berth::launcher {
namespace {

Syntax simulate_serve_syntax() {
    static const std::string rules = choices_help(dispatch_names(), true);
    return {"simulate serve", "[DIR]",
            "Drives berth serve's dispatch in virtual time, on one pool of replicas. With no rate "
            "or trace it\n"
            "finds the pool's capacity. DIR is the folder of a service, which has the tables.",
            with_serving_options(
                {{"pool", "1,0,13", "how many replicas of each type"},
                 {"rate", "R", "requests a second"},
                 {"trace", "FILE", "or the requests themselves: arrival_s, and perhaps batch"},
                 model_option,
                 types_option,
                 {"dispatch", "D,...", rules.c_str()},
                 {"order", "O,...", "fcfs (the default), boost, gamma-gittins, or all"}}),
            "berth simulate serve service1 --model large --pool 4 --qos-ms 20 --dispatch all"};
}

analysis::Json outcome_fields(const Replicas& replicas, const LoadTest& test, double rate,
                              const std::vector<Arrival>& trace) {
    ServiceOutcome sum;
    LatencyHistogram latencies;
    for (std::uint64_t seed = test.first_seed; seed < test.first_seed + test.seeds; ++seed) {
        const ServiceOutcome outcome = simulate_service(
            replicas, test.rules,
            trace.empty()
                ? generate_arrivals(test.sizes, test.arrivals, rate, test.requests_at(rate), seed)
                : trace,
            seed);
        sum.offered += outcome.offered;
        sum.on_time += outcome.on_time;
        sum.refused += outcome.refused;
        for (const Seconds latency : outcome.latencies) latencies.add(latency);
    }
    return {{"rate_qps", rate},
            {"on_time", sum.on_time_share()},
            {"refused", static_cast<double>(sum.refused) / static_cast<double>(sum.offered)},
            {"latency_ms", analysis::latency_fields(latencies)}};
}

std::string as_text(const analysis::Json& results, std::string_view traffic) {
    analysis::TextTable table({"dispatch", "order",
                               results[0].contains("capacity_qps") ? ">capacity/s" : ">requests/s",
                               ">on time", ">refused", ">p50", ">p99", ">p99.9"});
    for (const analysis::Json& result : results) {
        std::vector<std::string> cells{
            result["dispatch"], result["order"],
            analysis::rounded(result.value("capacity_qps", result["rate_qps"].get<double>())),
            analysis::percent(result["on_time"]), analysis::percent(result["refused"])};
        for (const char* name : {"p50", "p99", "p99.9"}) {
            cells.push_back(analysis::duration(result["latency_ms"][name].get<double>() / 1000));
        }
        table.add(std::move(cells));
    }
    return fmt::format(
        "{}\nSimulated, with {} arrivals and no time for the network. A refusal is a miss, and has "
        "no latency.\n",
        table.render(), traffic);
}

}  // namespace

ExitStatus simulate_serve_command(const Arguments& arguments) {
    const CommandLine line(simulate_serve_syntax(), arguments);
    const Format format = line.format();
    if (line.has("rate") && line.has("trace")) line.reject("give --rate or --trace, but not both");
    std::vector<std::string> rules = line.some_of("dispatch", dispatch_names());
    if (rules.empty()) rules = {"berth"};
    const LatencyTable latencies = latencies_in(line);
    Market market{.test = load_test_in(line, latencies)};
    market.types = types_in(line, latencies);
    const Counts pool = counts_in(line, "pool", market.types);
    const Replicas replicas = market.replicas_in(pool);
    std::optional<double> rate = line.number("rate", 1e-3, highest_rate);
    std::vector<Arrival> trace;
    if (const auto file = line.text("trace")) {
        trace = read_arrivals(*file);
        rate = static_cast<double>(trace.size()) / trace.back().time;
    }

    analysis::Json results = analysis::Json::array();
    for (const std::string& rule : rules) {
        for (const RequestOrder order : line.choices_or_default<RequestOrder>("order")) {
            market.test.rules.dispatch = dispatch_named(rule);
            market.test.rules.order = order;
            analysis::Json result{
                {"dispatch", rule}, {"order", name_of(order)}, {"source", "simulated"}};
            double shown = rate.value_or(0);
            if (!rate) {
                result["bound_qps"] = market.bound_of(pool);
                result["capacity_qps"] = shown =
                    market.test.capacity(replicas, market.bound_of(pool));
            }
            // A pool with no capacity is shown with hardly any load.
            result.update(outcome_fields(replicas, market.test, std::max(shown, 1e-3), trace));
            results.push_back(std::move(result));
        }
    }
    print_result(
        format == Format::text
            ? as_text(results, trace.empty() ? name_of(market.test.arrivals) : "the trace's")
            : analysis::json_text(analysis::one_or_all(results)));
    return ExitStatus::done;
}

}  // namespace berth::launcher
