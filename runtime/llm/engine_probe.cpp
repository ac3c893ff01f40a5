#include "runtime/llm/engine_probe.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "runtime/serving/port_holder.hpp"
#include "wire/openai/request.hpp"

namespace berth::runtime {
namespace {

using wire::HttpResponse;

/// An engine may accept connections long before it answers on them.
constexpr Seconds patience_with_a_question = 10;
constexpr Seconds patience_with_a_trial = 120;

bool refuses_the_token(const HttpResponse& response) {
    constexpr int forbidden = 403;
    return response.status == wire::Status::unauthorised ||
           static_cast<int>(response.status) == forbidden;
}

/// Each starts in its own way, so that no cache helps it.
std::string trial_request(std::string_view model, bool is_warm_up) {
    std::string text = is_warm_up ? "Go on:" : "Count on from here:";
    for (int number = 1; number <= (is_warm_up ? 3 : 60); ++number) {
        text += fmt::format(" {}", number);
    }
    return fmt::format(
        R"({{"model":{},"messages":[{{"role":"user","content":"{}"}}],"max_tokens":8,)"
        R"("temperature":0,"stream":true,"stream_options":{{"include_usage":true}}}})",
        wire::json_string(model), text);
}

std::optional<EngineSpeeds> speeds_in(const EventRelay& trial, Time sent_at) {
    constexpr double sequences_to_double_a_step = 100;
    constexpr Seconds shortest = 1e-6;
    if (trial.token_events < 2 || !trial.usage) return std::nullopt;
    const Seconds step = std::max(shortest, (trial.last_token_at - trial.first_token_at) /
                                                static_cast<double>(trial.token_events - 1));
    const Seconds prefill = std::max(step / 10, trial.first_token_at - sent_at - step);
    return EngineSpeeds{
        step, step / sequences_to_double_a_step,
        prefill / static_cast<double>(std::max<std::int64_t>(1, trial.usage->prompt_tokens))};
}

}  // namespace

std::string least_request(std::string_view route, std::string_view model) {
    std::string_view rest = R"("messages":[{"role":"user","content":"Hi"}],"max_tokens":1)";
    if (route == wire::completions_route) rest = R"("prompt":"Hi","max_tokens":1)";
    if (route == wire::embeddings_route) rest = R"("input":"Hi")";
    return fmt::format(R"({{"model":{},{}}})", wire::json_string(model), rest);
}

EngineProbe::EngineProbe(wire::EventLoop& loop, const ServiceSetting& setting, Endpoint endpoint,
                         OnEnd on_end)
    : loop_(&loop), setting_(&setting), endpoint_(std::move(endpoint)), on_end_(std::move(on_end)) {
    await_models();
}

wire::HttpClient& EngineProbe::connect(const std::string& token, Seconds timeout) {
    return client_.emplace(*loop_,
                           wire::Address{endpoint_.address.host, endpoint_.address.port, token},
                           timeout, setting_->limits.largest_body);
}

void EngineProbe::await_models() {
    if (const auto stranger = stranger_at(endpoint_.address)) {
        end(*stranger);
        return;
    }
    const auto on_answer = [this](const HttpResponse& response) {
        const Seconds waited = wire::steady_seconds() - started_at_;
        if (response.status == wire::Status::ok) {
            choose_model(wire::models_in(response.payload.body));
        } else if (refuses_the_token(response)) {
            try_with_token();
        } else if (waited > setting_->start_timeout) {
            end(fmt::format("it did not answer at http://{}{} within the start_timeout ({})",
                            endpoint_.address.text(), wire::models_route,
                            wire::openai_problem(response)));
        } else {
            // Engines log every question, and some take many minutes to load.
            loop_->after(std::clamp(waited / 50, 0.03, 2.0),
                         lifetime_.guard([this] { await_models(); }));
        }
    };
    connect(endpoint_.address.token, patience_with_a_question).get(wire::models_route, on_answer);
}

void EngineProbe::choose_model(std::vector<std::string> listed) {
    facts_.model = endpoint_.model_name;
    if (facts_.model.empty()) {
        const bool has_the_services = std::ranges::count(listed, setting_->name) > 0;
        facts_.model = has_the_services || listed.empty() ? setting_->name : listed.front();
    }
    facts_.listed = std::move(listed);
    endpoint_.may_ignore_its_token ? try_without_token() : time_a_stream(true);
}

/// llama.cpp lists its models for anyone, and guards the rest. An empty request costs nothing.
void EngineProbe::try_without_token() {
    const auto on_inference = [this](const HttpResponse& response) {
        if (refuses_the_token(response)) {
            try_with_token();
            return;
        }
        facts_.exposure = exposure_at(endpoint_.address);
        time_a_stream(true);
    };
    connect("", patience_with_a_question)
        .get(wire::models_route, [this, on_inference](const HttpResponse& response) {
            if (refuses_the_token(response)) {
                time_a_stream(true);
            } else {
                connect("", patience_with_a_question).post(wire::chat_route, {"{}"}, on_inference);
            }
        });
}

void EngineProbe::try_with_token() {
    connect(endpoint_.address.token, patience_with_a_question)
        .post(wire::chat_route, {"{}"}, [this](const HttpResponse& response) {
            if (refuses_the_token(response) || facts_.model.empty()) {
                end("it refuses its token; give it no API key but $BERTH_REPLICA_TOKEN");
            } else {
                time_a_stream(true);
            }
        });
}

/// An engine that cannot chat, such as one for embeddings, is timed by its clients' requests alone.
void EngineProbe::time_a_stream(bool is_warm_up) {
    if (!endpoint_.must_be_timed) {
        end(facts_);
        return;
    }
    const auto trial = std::make_shared<EventRelay>(false);
    connect(endpoint_.address.token, patience_with_a_trial)
        .post(
            wire::chat_route, {trial_request(facts_.model, is_warm_up)},
            [this, trial, is_warm_up,
             sent_at = wire::steady_seconds()](const HttpResponse& answer) {
                if (is_warm_up && answer.status == wire::Status::ok) {
                    time_a_stream(false);
                    return;
                }
                facts_.speeds = speeds_in(*trial, sent_at);
                end(facts_);
            },
            [trial](std::string_view piece) {
                std::ignore = trial->take(piece, wire::steady_seconds());
            });
}

void EngineProbe::end(std::variant<EngineFacts, std::string> outcome) {
    loop_->post(lifetime_.guard([on_end = on_end_, last = std::move(outcome)] { on_end(last); }));
}

}  // namespace berth::runtime
