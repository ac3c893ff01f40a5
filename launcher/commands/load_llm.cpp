#include "launcher/commands/load_llm.hpp"

#include <fmt/format.h>

#include "analysis/report/service_report.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/input/text_file.hpp"
#include "launcher/commands/serving_options.hpp"
#include "launcher/commands/shared_options.hpp"
#include "launcher/config/llm_calls.hpp"
#include "launcher/config/llm_trace_file.hpp"
#include "launcher/terminal/console.hpp"
#include "runtime/serving/llm_load.hpp"
#include "runtime/serving/llm_load_target.hpp"
#include "wire/openai/request.hpp"

namespace berth::launcher {
namespace {

using TimedDraft = std::pair<Time, DraftCall>;
using TimedDrafts = std::function<std::optional<TimedDraft>()>;

std::string_view load_route_in(const CommandLine& line) {
    return line.has("completions") ? wire::completions_route : wire::chat_route;
}

void reject_lengths_beside(const CommandLine& line, std::string_view file_option) {
    for (const char* option : {"prompt-tokens", "output-tokens", "prefix-tokens", "prefixes"}) {
        if (!line.has(option)) continue;
        line.reject(
            fmt::format("--{} is for made-up prompts; remove it, or --{}", option, file_option));
    }
}

std::function<DraftCall()> made_up_drafts(const CommandLine& line) {
    constexpr int most_tokens = 10'000'000;
    const auto count = [&](const char* option, int least, int most, int otherwise) {
        return static_cast<std::size_t>(line.whole_number(option, least, most).value_or(otherwise));
    };
    const std::size_t prompt = count("prompt-tokens", 1, most_tokens, 256);
    const std::size_t prefix = count("prefix-tokens", 0, most_tokens, 0);
    if (prefix > prompt) line.reject("a prefix is a part of its prompt; raise --prompt-tokens");
    if (line.has("prefixes") && prefix == 0) line.reject("--prefixes needs --prefix-tokens");
    Random random(policy_in(line).seed);
    const BlockName first_prefix = random.below(SIZE_MAX);
    return [=, route = load_route_in(line), prefixes = count("prefixes", 1, INT32_MAX, 1),
            output = line.whole_number("output-tokens", 1, most_tokens).value_or(64)]() mutable {
        std::string words = made_up_words(first_prefix + random.below(prefixes), prefix);
        words += made_up_words(random.below(SIZE_MAX), prompt - prefix);
        return call_with_prompt(route, std::move(words), output);
    };
}

std::function<DraftCall()> drafts_of_a_file(const CommandLine& line) {
    reject_lengths_beside(line, "requests");
    if (line.has("completions")) {
        line.reject("each of --requests has its url; remove --completions");
    }
    return [drafts = read_draft_calls(line.required("requests")), sent = std::size_t{0}]() mutable {
        return drafts[sent++ % drafts.size()];
    };
}

TimedDrafts drafts_of_a_trace(const CommandLine& line) {
    reject_lengths_beside(line, "trace");
    if (line.has("requests")) line.reject("give --requests with --rate or --concurrency");
    const std::string file = line.required("trace");
    const auto block_tokens =
        static_cast<std::size_t>(line.whole_number("block-tokens", 1, 1'000'000).value_or(512));
    const std::string text = read_file_or_pipe(file, "a trace of requests");
    return [trace = read_llm_trace(file, text, block_tokens), route = load_route_in(line),
            seed = policy_in(line).seed,
            next = std::size_t{0}]() mutable -> std::optional<TimedDraft> {
        if (next == trace.size()) return std::nullopt;
        const auto& [arrival, prompt, output_tokens] = trace[next++];
        return {{arrival, call_with_prompt(route, made_up_words(prompt, seed), output_tokens)}};
    };
}

TimedDrafts timed_drafts_in(const CommandLine& line, Seconds duration) {
    if (line.has("trace")) return drafts_of_a_trace(line);
    const std::optional<double> rate = line.number("rate", 1e-3, highest_rate);
    return [=, draft = line.has("requests") ? drafts_of_a_file(line) : made_up_drafts(line),
            random = Random(~policy_in(line).seed), time = 0.0]() mutable {
        if (rate) time += random.exponential(1 / *rate);
        return time <= duration ? std::optional(TimedDraft{time, draft()}) : std::nullopt;
    };
}

analysis::Json further_fields_in(const CommandLine& line) {
    auto fields = analysis::Json::parse(line.text("fields").value_or("{}"), nullptr, false);
    if (fields.is_object()) return fields;
    line.reject(R"(--fields must be a JSON object, as in '{"temperature": 0}')");
}

/// A stream is asked for wherever there can be one, as only a stream shows its first token.
runtime::LlmCall finished_call(TimedDraft timed, const std::string& model,
                               const analysis::Json& further_fields) {
    auto& [route, body] = timed.second;
    body["model"] = model;
    body["stream"] = true;
    body["stream_options"] = {{"include_usage", true}};
    body.update(further_fields);
    if (route == wire::embeddings_route || body["stream"] != true) {
        body.erase("stream");
        body.erase("stream_options");
    }
    return {timed.first, std::move(route),
            body.dump(-1, ' ', false, analysis::Json::error_handler_t::replace)};
}

analysis::Json timing_fields(const runtime::Timings& timings) {
    analysis::Json fields{{"mean", 1000 * timings.mean()}};
    fields.update(analysis::latency_fields(timings.histogram));
    return fields;
}

struct FirstTokenTarget {
    double ms = never;
    double share = 1;
};

double share_on_time(const runtime::LlmLoadOutcome& outcome) {
    return static_cast<double>(outcome.on_time) / static_cast<double>(outcome.sent);
}

double tokens_a_second(const runtime::LlmLoadOutcome& outcome) {
    return static_cast<double>(outcome.completion_tokens) / outcome.seconds;
}

bool is_conclusive(const runtime::LlmLoadOutcome& outcome, FirstTokenTarget target) {
    return passes_with_confidence(outcome.sent, outcome.sent - outcome.on_time, target.share);
}

std::string llm_load_as_json(const runtime::LlmLoadOutcome& outcome, FirstTokenTarget target) {
    return analysis::json_text({{"sent", outcome.sent},
                                {"answered", outcome.to_answer.histogram.count()},
                                {"refused", outcome.refused},
                                {"failed", outcome.failed},
                                {"seconds", outcome.seconds},
                                {"ttft_target_ms", target.ms},
                                {"on_time", share_on_time(outcome)},
                                {"on_time_target", target.share},
                                {"is_conclusive", is_conclusive(outcome, target)},
                                {"ttft_ms", timing_fields(outcome.to_first_token)},
                                {"between_tokens_ms", timing_fields(outcome.between_tokens)},
                                {"latency_ms", timing_fields(outcome.to_answer)},
                                {"refusal_ms", analysis::latency_fields(outcome.refusals)},
                                {"prompt_tokens", outcome.prompt_tokens},
                                {"cached_tokens", analysis::or_null(outcome.cached_tokens)},
                                {"completion_tokens", outcome.completion_tokens},
                                {"tokens_per_second", tokens_a_second(outcome)},
                                {"most_streams", outcome.most_streams},
                                {"first_failure", outcome.first_failure}});
}

std::string llm_load_as_text(const runtime::LlmLoadOutcome& outcome, FirstTokenTarget target) {
    analysis::TextTable table(
        {"sent",
         fmt::format("{} in {}: {} answered, {} refused, {} failed", outcome.sent,
                     analysis::duration(outcome.seconds), outcome.to_answer.histogram.count(),
                     outcome.refused, outcome.failed)});
    const auto add = [&](const char* name, const runtime::Timings& timings, const char* remark) {
        if (timings.histogram.count() == 0) return;
        table.add({name, fmt::format("mean {}, {}{}", analysis::duration(timings.mean()),
                                     analysis::latency_text(timings.histogram), remark)});
    };
    add("first token", outcome.to_first_token, " (measured, from the scheduled send)");
    add("between tokens", outcome.between_tokens, "");
    add("whole answer", outcome.to_answer, "");
    const std::string cached =
        outcome.cached_tokens ? fmt::format(" ({} cached)", *outcome.cached_tokens) : "";
    table.add({"tokens", fmt::format("{} in{}, {} out, {} out a second", outcome.prompt_tokens,
                                     cached, outcome.completion_tokens,
                                     analysis::rounded(tokens_a_second(outcome)))});
    if (target.ms != never) {
        table.add({"on time",
                   fmt::format(
                       "{} began within {}, for a target of {}{}",
                       analysis::percent(share_on_time(outcome)),
                       analysis::duration(target.ms / 1000), analysis::percent(target.share),
                       is_conclusive(outcome, target) ? "; that passes with 99% confidence" : "")});
    }
    if (outcome.failed > 0) table.add({"failure", outcome.first_failure});
    return table.render();
}

}  // namespace

ExitStatus load_language_model(const CommandLine& line, const wire::Address& address,
                               Seconds patience) {
    const Format format = line.format();
    const Seconds duration = line.duration("duration", 0).value_or(10);
    const TimedDrafts drafts = timed_drafts_in(line, duration);
    const analysis::Json further_fields = further_fields_in(line);
    const std::optional<double> ttft_ms = line.number("ttft-ms", 0.01, 3.6e6);
    const std::optional<double> on_time = line.number("on-time", 0.5, 0.9999);
    runtime::LlmLoadPlan plan;
    if (const auto clients = line.whole_number("concurrency", 1, 100'000)) {
        plan.closed_loop = {static_cast<std::size_t>(*clients), duration};
    }

    const runtime::ListedModel listed = runtime::await_language_model(address, patience);
    const std::string model =
        line.text("variant").value_or(line.text("model").value_or(listed.name));
    const FirstTokenTarget target{
        ttft_ms.value_or(listed.ttft_ms.value_or(never)),
        on_time.value_or(listed.on_time.value_or(RoutingRules{}.on_time_target))};
    plan.first_token_target = target.ms / 1000;
    plan.next = [&]() -> std::optional<runtime::LlmCall> {
        std::optional<TimedDraft> draft = drafts();
        if (!draft) return std::nullopt;
        return finished_call(std::move(*draft), model, further_fields);
    };
    const runtime::LlmLoadOutcome outcome = runtime::generate_llm_load(address, plan);

    print_result(format == Format::json ? llm_load_as_json(outcome, target)
                                        : llm_load_as_text(outcome, target));
    return share_on_time(outcome) >= target.share ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace berth::launcher
