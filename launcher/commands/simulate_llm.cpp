#include <fmt/format.h>

#include "analysis/report/service_report.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/input/text_file.hpp"
#include "base/text.hpp"
#include "launcher/commands/shared_options.hpp"
#include "launcher/config/llm_trace_file.hpp"
#include "launcher/terminal/console.hpp"
#include "policies/core/statistics.hpp"
#include "policies/simulation/llm_simulator.hpp"
#include "policies/simulation/rival_routers.hpp"

namespace berth::launcher {
namespace {

Words llm_router_names() {
    Words names{"berth"};
    for (const std::string_view name : names_of(RivalRule{})) names.push_back(name);
    return names;
}

Syntax simulate_llm_syntax() {
    static const std::string routers = choices_help(llm_router_names(), true);
    return {"simulate llm",
            "",
            "Drives berth serve's router for language models in virtual time, beside other "
            "routers' rules.",
            {{"trace", "FILE", "arrival_s, context_tokens, generated_tokens, and perhaps blocks"},
             {"pool", "NxKIND,...",
              "a kind is h100, a100, or milliseconds a step/a sequence/a prompt token"},
             {"router", "R,...", routers.c_str()},
             {"order", "O,...", "of berth's queue: boost (the default), fcfs, or all"},
             {"batch", nullptr, "take the requests as a batch file, all present at once"},
             {"no-stream", nullptr, "the router sees whole answers, and no first tokens"},
             {"load", "L", "scale time so that the trace needs this share of the pool, uncached"},
             {"slots", "N", "requests that a replica runs at once (default 64)"},
             {"cache-tokens", "N", "the size of a replica's prefix cache (default 1280000)"},
             {"block-tokens", "N", "the size of the trace's blocks (default 512)"},
             seed_option,
             format_option},
            "berth simulate llm --trace chat.csv --pool 4xh100,4xa100 --router all"};
}

std::optional<EngineSpeeds> engine_speeds_named(std::string_view kind) {
    if (lower_case(kind) == "h100") return h100_speeds;
    if (lower_case(kind) == "a100") return a100_speeds;
    constexpr double longest_ms = 1e6;
    std::vector<Seconds> times;
    for (const std::string_view part : split(kind, "/")) {
        const double ms = to_double(part).value_or(-1);
        if (!std::isfinite(ms) || ms < 0 || ms > longest_ms) return std::nullopt;
        times.push_back(ms / 1000);
    }
    if (times.size() != 3 || times[0] < 1e-9) return std::nullopt;
    return EngineSpeeds{times[0], times[1], times[2]};
}

std::vector<EngineModel> engine_pool_in(const CommandLine& line) {
    constexpr long long most_replicas = 256;
    EngineModel model;
    const double slots = line.whole_number("slots", 1, 65'536).value_or(64);
    model.cache_tokens = line.number("cache-tokens", 0, 1e12).value_or(model.cache_tokens);
    const std::string text = line.required("pool");
    std::vector<EngineModel> pool;
    for (const std::string_view part : split(text, ", ")) {
        const std::size_t times = part.find_first_of("xX");
        const auto count = to_integer(part.substr(0, times));
        const auto speeds = times == std::string_view::npos
                                ? std::nullopt
                                : engine_speeds_named(part.substr(times + 1));
        if (!count || *count < 0 || !speeds) {
            line.reject(fmt::format(
                R"(--pool has "{}"; give a count and a kind, as in 4xh100, 4xa100 or 2x30/0.3/0.1)",
                part));
        }
        if (*count > most_replicas - std::ssize(pool)) {
            line.reject(fmt::format("--pool may have at most {} replicas", most_replicas));
        }
        model.speeds = *speeds;
        model.speeds.most_active = slots;
        pool.insert(pool.end(), static_cast<std::size_t>(*count), model);
    }
    if (pool.empty()) line.reject("--pool needs a replica, as in 1xh100");
    return pool;
}

std::vector<TracedRequest> llm_trace_in(const CommandLine& line,
                                        std::span<const EngineModel> pool) {
    const std::string file = line.required("trace");
    const int block_tokens = line.whole_number("block-tokens", 1, 1'000'000).value_or(512);
    std::vector<TracedRequest> trace =
        read_llm_trace(file, read_file_or_pipe(file, "a trace of requests"),
                       static_cast<std::size_t>(block_tokens));
    if (const auto load = line.number("load", 1e-3, 1e3)) {
        constexpr Seconds shortest_span = 1e-6;
        if (trace.back().arrival < shortest_span) {
            line.reject("--load needs a trace whose requests arrive at different times");
        }
        const double stretch = load_of(trace, pool) / *load;
        for (TracedRequest& request : trace) request.arrival *= stretch;
    }
    return trace;
}

Feeding feeding_in(const CommandLine& line) {
    if (!line.has("batch")) return line.has("no-stream") ? Feeding::whole : Feeding::streamed;
    for (const char* option : {"order", "load"}) {
        if (line.has(option)) line.reject(fmt::format("a batch has no --{}; leave it out", option));
    }
    return Feeding::batch;
}

analysis::Json mean_and_tail_of(std::vector<Seconds> times) {
    std::ranges::sort(times);
    return {{"mean", mean(times)}, {"p99", times[times.size() * 99 / 100]}};
}

analysis::Json llm_result(std::string_view router, std::string_view order,
                          const LlmOutcome& outcome) {
    return {{"router", router},
            {"order", order},
            {"source", "simulated"},
            {"ttft_s", mean_and_tail_of(outcome.to_first_token)},
            {"total_s", mean_and_tail_of(outcome.to_answer)},
            {"makespan_s", outcome.makespan},
            {"cached", outcome.cached_tokens / outcome.prompt_tokens},
            {"answers", outcome.answers}};
}

std::string llm_results_as_text(const analysis::Json& results, Feeding feeding) {
    analysis::TextTable table =
        feeding == Feeding::batch
            ? analysis::TextTable({"router", ">makespan, s", ">cached"})
            : analysis::TextTable({"router", "order", ">first token", ">p99", ">total", ">cached"});
    for (const analysis::Json& result : results) {
        const std::string cached = analysis::percent(result["cached"]);
        if (feeding == Feeding::batch) {
            table.add({result["router"], fmt::format("{:.1f}", result["makespan_s"].get<double>()),
                       cached});
        } else {
            table.add({result["router"], result["order"],
                       analysis::duration(result["ttft_s"]["mean"]),
                       analysis::duration(result["ttft_s"]["p99"]),
                       analysis::duration(result["total_s"]["mean"]), cached});
        }
    }
    return fmt::format("{}\nSimulated. No router is told a replica's speed.\n", table.render());
}

}  // namespace

ExitStatus simulate_llm_command(const Arguments& arguments) {
    const CommandLine line(simulate_llm_syntax(), arguments);
    line.require_no_operands();
    const Format format = line.format();
    const Feeding feeding = feeding_in(line);
    std::vector<std::string> routers = line.some_of("router", llm_router_names());
    if (routers.empty()) routers = {"berth"};
    if (feeding != Feeding::batch && std::erase(routers, name_of(RivalRule::equal_parts)) > 0 &&
        line.text("router") != "all") {
        line.reject("only a batch can be cut into equal parts; add --batch");
    }
    std::vector<std::string> orders = line.some_of("order", {"boost", "fcfs"});
    if (orders.empty()) orders = {std::string(name_of(default_llm_order))};
    const auto seed =
        static_cast<std::uint64_t>(line.whole_number(seed_option.name, 0, INT32_MAX).value_or(0));
    const std::vector<EngineModel> pool = engine_pool_in(line);
    const std::vector<TracedRequest> trace = llm_trace_in(line, pool);

    analysis::Json results = analysis::Json::array();
    for (const std::string& name : routers) {
        if (const auto rule = from_name<RivalRule>(name)) {
            const auto router = rival_router(*rule, pool, trace, seed);
            results.push_back(
                llm_result(name, "fcfs", simulate_llm(*router, pool, trace, feeding)));
        } else if (feeding == Feeding::batch) {
            results.push_back(
                llm_result(name, "prefix",
                           simulate_llm(*batch_router(), pool, in_batch_order(trace), feeding)));
        } else {
            for (const std::string& order : orders) {
                const auto router =
                    least_delay_router(from_name<RequestOrder>(order).value_or(default_llm_order));
                results.push_back(
                    llm_result(name, order, simulate_llm(*router, pool, trace, feeding)));
            }
        }
    }
    print_result(format == Format::text ? llm_results_as_text(results, feeding)
                                        : analysis::json_text(analysis::one_or_all(results)));
    return ExitStatus::done;
}

}  // namespace berth::launcher
