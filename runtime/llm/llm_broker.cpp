#include "runtime/llm/llm_broker.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "runtime/llm/prompt_blocks.hpp"

namespace berth::runtime {
namespace {

using wire::JsonSpan;
using wire::ProtocolError;
using wire::Status;

/// A request may be what kills its replicas, so it cannot go on for ever. A batch's pauses outlast
/// a kill that reaches the replicas before it reaches berth.
struct Persistence {
    int attempts = 0;
    Seconds pause = 0;  ///< Before the third attempt, and longer before each later one.
};
constexpr Persistence for_a_client{3, 0.1};
constexpr Persistence for_a_batch{5, 0.5};

/// A request whose variant has no replica waits at least this long for one to start.
constexpr Seconds wait_for_a_replica = 60;

constexpr int most_refusals = 4;
constexpr Seconds sweep_period = 0.1;
constexpr Seconds longest_ending = 1;

ProtocolError replica_failure(std::string_view cause) {
    return ProtocolError(fmt::format("the replica failed: {}", cause), Status::bad_gateway);
}

/// Engines have their own forms of error, and clients know only OpenAI's.
wire::HttpResponse in_openais_form(wire::HttpResponse response) {
    if (response.status < Status::bad_request || response.status == Status::unauthorised) {
        return wire::openai_refusal(replica_failure(wire::openai_problem(response)));
    }
    if (JsonSpan::if_valid(response.payload.body)["error"].is_object()) return response;
    return wire::openai_refusal(ProtocolError(wire::openai_problem(response), response.status));
}

bool was_aborted(JsonSpan choices) {
    bool was = false;
    choices.each_item(
        [&](JsonSpan choice) { was |= wire::means_aborted(choice["finish_reason"]); });
    return was;
}

}  // namespace

LlmBroker::LlmBroker(wire::EventLoop& loop, const ServiceSetting& setting, TrafficMeter& meter,
                     bool is_for_a_batch, NotifyEvent notify)
    : loop_(&loop),
      setting_(&setting),
      meter_(&meter),
      is_for_a_batch_(is_for_a_batch),
      pool_(loop, setting, is_for_a_batch, std::move(notify),
            std::bind_front(&LlmBroker::on_drop, this)),
      turns_(setting.variants.size()),
      unserved_at_(setting.variants.size(), -never) {
    for (const std::string& variant : setting.variants) {
        variant_fields_.push_back(
            fmt::format("X-Berth-Variant: {}\r\n", wire::percent_encoded(variant)));
    }
}

std::size_t LlmBroker::next_variant() {
    return turns_.next_served(routing_.shares,
                              [this](std::size_t variant) { return pool_.staying(variant) > 0; });
}

std::size_t LlmBroker::variant_with_room(AskedVariant by_name) {
    const std::size_t first = by_name ? *by_name : next_variant();
    const auto has_room = [this, now = wire::steady_seconds()](std::size_t variant) {
        return pool_.router(variant).backlog(now) <= setting_->longest_wait;
    };
    if (is_for_a_batch_ || pool_.staying(first) == 0 || has_room(first)) return first;

    const std::vector<double>& accuracies = routing_.accuracies;
    std::vector<std::size_t> others(by_name ? 0 : accuracies.size());
    std::iota(others.begin(), others.end(), 0);
    std::ranges::sort(others, std::greater{}, [&](std::size_t i) { return accuracies[i]; });
    for (const std::size_t other : others) {
        const bool will_do = routing_.may_lower_accuracy || accuracies[other] >= accuracies[first];
        if (will_do && pool_.staying(other) > 0 && has_room(other)) return other;
    }
    throw ProtocolError(fmt::format("the request would wait for over {:g} s; try again later",
                                    setting_->longest_wait),
                        Status::too_many);
}

void LlmBroker::accept(Question question) {
    meter_->note_arrival(1, setting_->variants.size() > 1 ? question.by_name : std::nullopt);
    const std::size_t variant = variant_with_room(question.by_name);
    const RequestId id{++calls_made_};
    if (question.stream) {
        question.stream->on_leaving(lifetime_.guard([this, id] { on_leaving(id); }));
    }
    calls_.emplace(id, Call{std::move(question), variant});
    submit(id);
}

void LlmBroker::on_leaving(RequestId id) {
    const Call& call = calls_.at(id);
    const bool has_had_a_token = call.relay && call.relay->token_events > 0;
    meter_->note_leaving(call.variant,
                         has_had_a_token ? 0 : wire::steady_seconds() - call.question.received_at);
    withdraw(id);
    calls_.erase(id);
    dispatch();
}

void LlmBroker::submit(RequestId id) {
    Call& call = calls_.at(id);
    const Question& question = call.question;
    if (!question.by_name && pool_.staying(call.variant) == 0) call.variant = next_variant();
    Prompt prompt = prompt_of(question.request);
    call.prompt_tokens = prompt.tokens;
    call.queued_at = wire::steady_seconds();
    pool_.router(call.variant)
        .submit({id, std::move(prompt), question.received_at, question.request.is_streamed(),
                 call.failed_on},
                call.queued_at);
}

void LlmBroker::dispatch() {
    const Time now = wire::steady_seconds();
    pool_.review(now);
    for (std::size_t variant = 0; variant < variant_fields_.size(); ++variant) {
        for (const auto [id, replica] : pool_.router(variant).dispatch(now)) send(id, replica);
    }
}

void LlmBroker::send(RequestId id, ReplicaId replica) {
    Call& call = calls_.at(id);
    const wire::OpenAiRequest& request = call.question.request;
    hang_up(call);
    EngineLink& link = pool_.link(replica);
    ++link.open;
    call.replica = replica;
    call.queued_at = never;
    call.sent_at = wire::steady_seconds();
    call.connection = link.take_connection();
    wire::HttpClient::OnPiece on_piece;
    if (request.is_streamed()) {
        call.relay.emplace(request.wants_usage());
        on_piece = [this, id](std::string_view piece) { this->on_piece(id, piece); };
    }
    call.connection->post(
        request.route(), {request.body_for(link.model_for(request.model()))},
        [this, id](wire::HttpResponse response) {
            on_response(id, std::move(response));
            dispatch();
        },
        std::move(on_piece));
}

void LlmBroker::on_piece(RequestId id, std::string_view piece) {
    const auto found = calls_.find(id);
    if (found == calls_.end()) return;  // it is past its [DONE]
    Call& call = found->second;
    if (!call.relay) return;
    EventRelay& relay = *call.relay;
    wire::Reply& client = *call.question.stream;
    const Time now = wire::steady_seconds();
    pool_.link(call.replica.value_or(ReplicaId{})).note_sign_of_life(now);
    const bool had_begun = relay.has_begun;
    const bool had_token = relay.token_events > 0;
    const std::string_view events = relay.take(piece, now);
    if (relay.has_begun && !had_begun) {
        client.begin_events(variant_fields_[call.variant]);
        call.question.request.forget_text();  // the server's memory counts it no longer
    }
    client.write(events);

    const bool is_first_token = relay.token_events > 0 && !had_token;
    if (is_first_token && !call.is_held_up) pool_.router(call.variant).on_first_token(id, now);
    if (relay.is_done) {
        finish_stream(id, relay);
    } else if (const auto fault = relay.fault()) {
        break_off(id, *fault);
    } else {
        const auto resume = [this, id] { calls_.at(id).connection->resume(); };
        if (client.must_wait(resume)) pause(id);
        if (!is_first_token) return;
    }
    dispatch();
}

/// The stream's times are now its client's, and would teach the router nonsense about the replica.
void LlmBroker::pause(RequestId id) {
    Call& call = calls_.at(id);
    call.connection->pause();
    if (std::exchange(call.is_held_up, true)) return;
    pool_.router(call.variant).withdraw(id, wire::steady_seconds());
    ++pool_.link(call.replica.value_or(ReplicaId{})).held_up;
}

void LlmBroker::on_response(RequestId id, wire::HttpResponse response) {
    const Time now = wire::steady_seconds();
    if (take_ending(id)) return;
    Call& call = calls_.at(id);
    EngineLink& link = pool_.link(call.replica.value_or(ReplicaId{}));
    const Status status = response.status;
    status == Status::none ? link.note_broken_connection() : link.note_sign_of_life(now);
    if (call.relay && call.relay->has_begun) {
        on_stream_end(id, response);
        return;
    }
    link.give_back(std::move(call.connection), now);

    const JsonSpan answer = JsonSpan::if_valid(response.payload.body);
    if (status == Status::ok && answer.is_object() && !was_aborted(answer["choices"])) {
        const std::string_view output = answer["choices"].text();
        count_answer(id, wire::read_usage(answer["usage"]),
                     static_cast<double>(output.size()) / bytes_per_token);
        response.fields = variant_fields_[call.variant];
        calls_.extract(id).mapped().question.respond(std::move(response));
    } else if (status == Status::too_many || status == Status::unavailable) {
        // A request that is turned away again and again is at fault itself.
        const bool may_be_full = ++call.refusals <= most_refusals;
        const bool has_others = link.open > 1;
        retry(id, std::move(response), !(may_be_full && has_others));
        if (may_be_full) link.note_fullness(now);
    } else if (status >= Status::bad_request && status < Status::failed) {
        fail(id, std::move(response));
    } else {
        if (status != Status::none) link.note_server_error(call.question.request.route());
        if (status == Status::ok) response = {Status::none, {"its answer is not whole"}};
        retry(id, std::move(response));
    }
}

void LlmBroker::on_stream_end(RequestId id, const wire::HttpResponse& response) {
    Call& call = calls_.at(id);
    if (response.status != Status::ok || !call.relay || !call.relay->may_end()) {
        fail(id, replica_failure(response.status == Status::ok ? "its stream ended early"
                                                               : response.payload.body));
        return;
    }
    call.question.stream->write(wire::last_event);
    finish_stream(id, *call.relay);
    take_ending(id);
}

bool LlmBroker::take_ending(RequestId id) {
    auto entry = endings_.extract(id);
    if (!entry) return false;
    Ending& ending = entry.mapped();
    pool_.link(ending.replica).give_back(std::move(ending.connection), wire::steady_seconds());
    return true;
}

void LlmBroker::finish_stream(RequestId id, const EventRelay& relay) {
    Call& call = calls_.at(id);
    endings_[id] = {call.replica.value_or(ReplicaId{}), wire::steady_seconds(),
                    std::move(call.connection)};
    if (relay.has_error) {
        withdraw(id);
        meter_->note_error(call.variant, Status::failed);
    } else {
        count_answer(id, relay.usage, static_cast<double>(relay.token_events));
    }
    calls_.extract(id).mapped().question.stream->end();
}

void LlmBroker::count_answer(RequestId id, std::optional<wire::Usage> counted,
                             double output_estimate) {
    const Time now = wire::steady_seconds();
    Call& call = calls_.at(id);
    EngineLink& link = pool_.link(call.replica.value_or(ReplicaId{}));
    const wire::Usage tokens = counted.value_or(
        wire::Usage{std::llround(call.prompt_tokens), std::llround(output_estimate)});
    const TokenUsage usage{tokens.prompt_tokens, tokens.completion_tokens, tokens.cached_tokens};

    std::optional<Seconds> to_first;
    std::optional<Seconds> between;
    if (const auto& relay = call.relay; relay && relay->token_events > 0) {
        to_first = relay->first_token_at - call.question.received_at;
        if (relay->token_events > 1) {
            between = (relay->last_token_at - relay->first_token_at) /
                      static_cast<double>(std::max(usage.completion, relay->token_events) - 1);
        }
    }
    meter_->tokens.note_answer({.variant = setting_->variants[call.variant],
                                .device = link.endpoint().device,
                                .answers = 1,
                                .estimated_answers = counted ? 0 : 1,
                                .prompt_tokens = usage.prompt,
                                .cached_tokens = usage.cached.value_or(0),
                                .completion_tokens = usage.completion},
                               to_first, between);
    // Without a stream, all that is known of the first token is that it came after the sending.
    meter_->note_answer(call.variant, 1, now - call.question.received_at,
                        to_first.value_or(call.sent_at - call.question.received_at));
    link.note_answer(call.question.request.route(), now - call.sent_at);
    pool_.note_usage(usage);
    if (!call.is_held_up) pool_.router(call.variant).on_answer(id, usage, now);
    hang_up(call);
}

void LlmBroker::hang_up(Call& call) {
    if (const auto replica = std::exchange(call.replica, std::nullopt)) {
        EngineLink& link = pool_.link(*replica);
        --link.open;
        if (std::exchange(call.is_held_up, false)) --link.held_up;
    }
    call.relay.reset();
    call.connection.reset();
}

void LlmBroker::withdraw(RequestId id) {
    Call& call = calls_.at(id);
    if (std::exchange(call.queued_at, never) != never || (call.replica && !call.is_held_up)) {
        pool_.router(call.variant).withdraw(id, wire::steady_seconds());
    }
    hang_up(call);
}

void LlmBroker::break_off(RequestId id, std::string_view cause) {
    const auto& relay = calls_.at(id).relay;
    if (relay && relay->has_begun) {
        fail(id, replica_failure(cause));
    } else {
        retry(id, {Status::none, {std::string(cause)}});
    }
}

void LlmBroker::retry(RequestId id, wire::HttpResponse failure, bool is_a_failure) {
    Call& call = calls_.at(id);
    const Persistence persistence = is_for_a_batch_ ? for_a_batch : for_a_client;
    if (is_a_failure && ++call.failures >= persistence.attempts) {
        fail(id, std::move(failure));
        return;
    }
    if (is_a_failure) call.failed_on = call.replica;
    withdraw(id);
    if (is_for_a_batch_ && failure.status == Status::none &&
        call.failures >= Suspects::fewest_deaths) {
        suspects_.add(id, call.failures);
        return;
    }
    loop_->after(is_a_failure ? persistence.pause * (call.failures - 1) : 0,
                 lifetime_.guard([this, id] {
                     if (!calls_.contains(id)) return;
                     submit(id);
                     dispatch();
                 }));
}

void LlmBroker::fail(RequestId id, const ProtocolError& error) {
    Call& call = calls_.at(id);
    if (!call.relay || !call.relay->has_begun) {
        fail(id, wire::openai_refusal(error));
        return;
    }
    withdraw(id);
    meter_->note_error(call.variant, Status::failed);
    call.question.stream->write(wire::error_event(error));
    call.question.stream->end();
    calls_.erase(id);
}

void LlmBroker::fail(RequestId id, wire::HttpResponse response) {
    withdraw(id);
    const Call call = std::move(calls_.extract(id).mapped());
    response = in_openais_form(std::move(response));
    meter_->note_error(call.variant, response.status);
    call.question.respond(std::move(response));
}

void LlmBroker::fail_all(const ProtocolError& error) {
    while (!calls_.empty()) {
        const RequestId id = calls_.begin()->first;
        if (is_for_a_batch_) {
            withdraw(id);  // the batch's next leg asks again
            calls_.erase(id);
        } else {
            fail(id, error);
        }
    }
}

void LlmBroker::on_drop(ReplicaId replica) {
    std::erase_if(endings_, [&](const auto& entry) { return entry.second.replica == replica; });
    std::vector<RequestId> orphans;
    for (const auto& [id, call] : calls_) {
        if (call.replica == replica) orphans.push_back(id);
    }
    for (const RequestId id : orphans) break_off(id, "it was lost");
}

void LlmBroker::tick() {
    if (const Time now = wire::steady_seconds(); now >= sweeps_at_) {
        sweeps_at_ = now + sweep_period;
        std::erase_if(endings_,
                      [&](const auto& entry) { return entry.second.since < now - longest_ending; });
        if (!is_for_a_batch_) end_overdue(now);
    }
    const auto has_ended = [this](RequestId id) { return !calls_.contains(id); };
    for (const RequestId id : suspects_.release(has_ended)) submit(id);
    dispatch();
}

/// Also moves requests whose variant has lost its last replica.
void LlmBroker::end_overdue(Time now) {
    std::vector<bool> are_served(variant_fields_.size());
    for (std::size_t i = 0; i < are_served.size(); ++i) {
        are_served[i] = pool_.staying(i) > 0;
        if (!are_served[i]) unserved_at_[i] = now;
    }
    const bool is_any_served = std::ranges::count(are_served, true) > 0;
    std::vector<RequestId> waiting;
    for (const auto& [id, call] : calls_) {
        if (call.queued_at != never) waiting.push_back(id);
    }
    for (const RequestId id : waiting) {
        const Call& call = calls_.at(id);
        const Seconds waited = now - call.queued_at;
        if (are_served[call.variant]) {
            if (std::min(waited, now - unserved_at_[call.variant]) <= setting_->longest_wait) {
                continue;
            }
            fail(id, ProtocolError(fmt::format("the request waited for {:g} s; try again later",
                                               setting_->longest_wait),
                                   Status::too_many));
        } else if (is_any_served && !call.question.by_name) {
            withdraw(id);
            submit(id);
        } else if (waited > std::max(setting_->longest_wait, wait_for_a_replica)) {
            fail(id, ProtocolError(fmt::format(R"("{}" has no replica yet; try again later)",
                                               setting_->variants[call.variant]),
                                   Status::unavailable));
        }
    }
}

}  // namespace berth::runtime
