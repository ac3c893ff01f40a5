#include <cmath>

#include <fmt/format.h>

#include "analysis/text/json.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "launcher/commands/serving_options.hpp"
#include "launcher/terminal/console.hpp"
#include "record/folder/run_folder.hpp"

namespace berth::launcher {
namespace {

constexpr double most_replicas = 10'000;

Syntax size_syntax() {
    static const std::string rules = choices_help(dispatch_names());
    return {"size", "[DIR]",
            "Finds the cheapest pool of replicas that meets a latency target at a rate, or the "
            "pool that\n"
            "serves most for a budget, by bounds and simulation. DIR is the folder of a service, "
            "which has\n"
            "the three tables. The status is 1 if no pool will do.",
            with_serving_options(
                {{"rate", "R", "requests a second, to find the cheapest pool for"},
                 {"budget", "USD", "dollars an hour, to find the strongest pool for"},
                 model_option,
                 types_option,
                 {"prices", "FILE", "instance and usd_per_hour"},
                 {"max-counts", "5,6,17", "the most of each type (default: as many as could help)"},
                 {"dispatch", "D", rules.c_str()},
                 {"method", "M",
                  "berth (the default); or a baseline: ribbon for a rate, kairos for a budget"}}),
            "berth size service1 --model large --qos-ms 20 --rate 5000"};
}

/// For a rate, a few times what the type would need by itself if nothing queued.
std::size_t enough_of(const InstanceType& type, const LoadTest& test, std::optional<double> rate,
                      double budget) {
    const Seconds each =
        test.sizes.mean_of([&](std::size_t items) { return type.model->mean(items); });
    const double count = rate ? 4 + 2 * *rate * each : budget / type.usd_per_hour + 1e-9;
    return static_cast<std::size_t>(std::min(count, most_replicas));
}

Market market_in(const CommandLine& line, std::optional<double> rate, double budget) {
    const LatencyTable latencies = latencies_in(line);
    Market market{.test = load_test_in(line, latencies)};
    market.test.rules.dispatch =
        dispatch_named(line.one_of("dispatch", dispatch_names()).value_or("berth"));
    market.types = types_in(line, latencies);
    const std::filesystem::path file =
        table_path(line, "prices", record::RunFolder{}.price_table());
    const std::map<std::string, InstancePrice> prices = read_instance_prices(file);
    const Counts limits =
        line.has("max-counts") ? counts_in(line, "max-counts", market.types) : Counts{};
    for (std::size_t i = 0; i < market.types.size(); ++i) {
        InstanceType& type = market.types[i];
        const auto price = prices.find(lower_case(type.name));
        if (price == prices.end()) {
            throw InputError(
                fmt::format("{}: has no price for {}; add a row, or leave it out of --types",
                            file.string(), in_quotes(type.name)));
        }
        type.usd_per_hour = price->second.usd_per_hour;
        type.replicas = price->second.replicas;
        type.most = limits.empty() ? enough_of(type, market.test, rate, budget) : limits[i];
    }
    return market;
}

analysis::Json fields_of(const Market& market, const Sizing& sizing, std::optional<double> rate) {
    analysis::Json fields{{"pool", nullptr},
                          {"usd_per_hour", nullptr},
                          {"capacity_qps", nullptr},
                          {"on_time", nullptr}};
    if (const auto& counts = sizing.pool) {
        const Replicas replicas = market.replicas_in(*counts);
        const double bound = market.bound_of(*counts);
        const double capacity = market.test.capacity(replicas, bound, rate.value_or(0));
        fields = {{"pool", *counts},
                  {"usd_per_hour", std::round(1e9 * market.price_of(*counts)) / 1e9},
                  {"capacity_qps", capacity},
                  {"on_time",
                   capacity > 0 ? market.test.on_time_share(replicas, rate.value_or(capacity)) : 0},
                  {"bound_qps", bound}};
    }
    for (const InstanceType& type : market.types) fields["types"].push_back(type.name);
    fields.update({{"dispatch", market.test.rules.dispatch.name},
                   {"merges_and_splits", market.test.rules.merges_and_splits()},
                   {"arrivals", name_of(market.test.arrivals)},
                   {"trials", sizing.trials},
                   {"trials_to_pool", sizing.trials_to_pool},
                   {"is_exhaustive", sizing.is_exhaustive},
                   {"source", "simulated"}});
    return fields;
}

std::string as_text(const Market& market, const Sizing& sizing, const analysis::Json& fields) {
    if (!sizing.pool) {
        return "No pool meets the target. Raise --qos-ms, --max-counts or --budget, or add a "
               "faster type.\n";
    }
    analysis::TextTable table({"type", ">count", ">$ an hour"});
    for (std::size_t i = 0; i < market.types.size(); ++i) {
        const std::size_t count = (*sizing.pool)[i];
        table.add(
            {market.types[i].name, std::to_string(count),
             fmt::format("{:.3f}", static_cast<double>(count) * market.types[i].usd_per_hour)});
    }
    table.add({"total", "", fmt::format("{:.3f}", market.price_of(*sizing.pool))});
    return fmt::format(
        "{}\nSimulated, with {} arrivals and {}'s dispatch: {} on time, and a capacity of {} "
        "requests a "
        "second.\nNo rule {} could serve more than {} on it. The search tried {}{}.\n",
        table.render(), name_of(market.test.arrivals), market.test.rules.dispatch.name,
        analysis::percent(fields["on_time"]), analysis::rounded(fields["capacity_qps"]),
        market.test.rules.merges_and_splits() ? "that merges and splits requests, as here,"
                                              : "that runs requests whole",
        analysis::rounded(fields["bound_qps"]), counted(sizing.trials, "pool"),
        sizing.is_exhaustive ? ", and bounds rule out the rest"
                             : ", and may have missed a better one");
}

}  // namespace

ExitStatus size_command(const Arguments& arguments) {
    const CommandLine line(size_syntax(), arguments);
    const Format format = line.format();
    if (line.has("rate") == line.has("budget")) {
        line.reject("give --rate or --budget, but not both");
    }
    const std::optional<double> rate = line.number("rate", 1e-3, highest_rate);
    const double budget = line.number("budget", 1e-6).value_or(0);
    const bool is_baseline =
        line.one_of("method", {"berth", rate ? "ribbon" : "kairos"}).value_or("berth") != "berth";
    const Market market = market_in(line, rate, budget);

    Sizing sizing;
    if (rate) {
        sizing = is_baseline ? search_as_ribbon(market, *rate, market.test.first_seed)
                             : cheapest_pool(market, *rate);
    } else {
        sizing = is_baseline ? choose_as_kairos(market, budget) : strongest_pool(market, budget);
    }
    const analysis::Json fields = fields_of(market, sizing, rate);
    print_result(format == Format::json ? analysis::json_text(fields)
                                        : as_text(market, sizing, fields));
    return sizing.pool && fields["capacity_qps"] > 0 ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace berth::launcher
