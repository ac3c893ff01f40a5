#include "runtime/serving/inference_handler.hpp"

#include <fmt/format.h>

namespace berth::runtime {
namespace {

using wire::ProtocolError;
using wire::Status;

/// A larger body is read or written on a helper thread, so that it holds up no other request.
constexpr std::size_t little_text = 16U << 10U;
constexpr std::size_t little_binary = 1U << 20U;

/// About as much as the helper threads can read within the target. No request counts for more than
/// `little_binary`, so that a single huge request gets no other refused.
std::size_t most_unread_bytes(Seconds latency_target) {
    constexpr double bytes_per_second = 50e6;
    return std::max(2 * little_binary, static_cast<std::size_t>(latency_target * bytes_per_second));
}

bool is_quick_to_read(const wire::HttpRequest& request) {
    const wire::Payload& payload = request.payload;
    return request.encoding.empty() && payload.body.size() <= little_binary &&
           payload.json_bytes.value_or(payload.body.size()) <= little_text;
}

bool is_quick_to_write(const PendingRequest& pending) {
    const wire::InferRequest& request = pending.request;
    const bool is_binary =
        request.outputs.empty()
            ? request.wants_binary
            : std::ranges::all_of(request.outputs, &wire::WantedOutput::is_binary);
    std::size_t bytes = 0;
    for (const auto& [first, piece] : pending.pieces) bytes += bytes_in(piece.outputs);
    return bytes <= (is_binary ? little_binary : little_text);
}

}  // namespace

InferenceHandler::InferenceHandler(wire::EventLoop& loop, const ServiceSetting& setting,
                                   TrafficMeter& meter, NotifyEvent notify)
    : loop_(&loop),
      setting_(&setting),
      meter_(&meter),
      notify_(std::move(notify)),
      metadata_{.name = setting.name,
                .versions = setting.variants,
                .figures = {{"qos_ms", 1000 * setting.rules.latency_target},
                            {"on_time", setting.rules.on_time_target}}},
      server_(loop, setting.address, setting.limits,
              std::bind_front(&InferenceHandler::handle, this)),
      broker_(loop, setting,
              {[this](PendingRequest done) { answer(std::move(done)); },
               [this](const PendingRequest& pending, const ProtocolError& error) {
                   fail(pending.respond, pending.variant, error);
               },
               notify_}) {
    server_.on_refusal([this](Status status) {
        if (status != Status::unauthorised) meter_->note_error(std::nullopt, status);
    });
    tick();
}

void InferenceHandler::step(bool is_quick, wire::Respond respond,
                            std::optional<std::size_t> variant, auto work, auto then) {
    using Outcome = std::variant<decltype(work()), ProtocolError>;
    const auto attempt = [](auto& task) -> Outcome {
        try {
            return task();
        } catch (const ProtocolError& error) {
            return error;
        } catch (const std::bad_alloc&) {
            return ProtocolError("the service is out of memory", Status::unavailable);
        }
    };
    const auto end = [this, variant, respond = std::move(respond), then](Outcome outcome) {
        if (const auto* error = std::get_if<ProtocolError>(&outcome)) {
            fail(respond, variant, *error);
        } else {
            then(std::get<0>(std::move(outcome)), respond);
        }
    };
    if (is_quick) {
        end(attempt(work));
        return;
    }
    const auto outcome = std::make_shared<Outcome>();
    loop_->offload(
        [attempt, outcome, work = std::move(work)]() mutable { *outcome = attempt(work); },
        [end, outcome] { end(std::move(*outcome)); });
}

void InferenceHandler::infer(std::string_view version, wire::HttpRequest request,
                             const wire::Respond& respond) {
    const bool is_quick = is_quick_to_read(request);
    const std::size_t weight = is_quick ? 0 : std::min(request.payload.body.size(), little_binary);
    if (weight > 0 && unread_bytes_ > most_unread_bytes(setting_->rules.latency_target)) {
        fail(respond, std::nullopt,
             ProtocolError(
                 "too many requests wait to be read; try again later, or send binary tensors",
                 Status::unavailable));
        return;
    }
    unread_bytes_ += weight;
    const auto then = [this, received_at = request.received_at, pinned = variant_named(version)](
                          wire::InferRequest read, const wire::Respond& to) {
        accept({std::move(read), to, received_at, pinned});
    };
    const auto claim = std::make_shared<BodyBudget::Claim>(bodies_);
    const auto release_and_respond = [claim, respond](wire::HttpResponse response) {
        claim->release();
        respond(std::move(response));
    };
    step(
        is_quick, release_and_respond, std::nullopt,
        [this, weight, claim, most = setting_->limits.largest_body,
         request = std::move(request)]() mutable {
            unread_bytes_ -= weight;
            wire::Payload payload = std::move(request.payload);
            claim->resize(payload.body.size());
            decompress(payload, request.encoding, most,
                       std::bind_front(&BodyBudget::Claim::resize, claim));
            return read_request(payload, most);
        },
        then);
}

void InferenceHandler::accept(PendingRequest pending) {
    const wire::Respond respond = pending.respond;
    try {
        if (is_closing_ || metadata_.signature.inputs.empty()) {
            throw ProtocolError(
                is_closing_ ? "the service is stopping" : "the service is not ready",
                Status::unavailable);
        }
        metadata_.signature.fit(pending.request);
        pending.measure(metadata_.signature, setting_->rules.has_independent_items,
                        profiled_row_size_);
        meter_->note_arrival(pending.items);
        broker_.accept(std::move(pending));
    } catch (const ProtocolError& error) {
        fail(respond, std::nullopt, error);
    }
}

void InferenceHandler::answer(PendingRequest done) {
    const bool is_quick = is_quick_to_write(done);
    const std::size_t variant = done.variant;
    wire::Respond respond = std::exchange(done.respond, nullptr);
    const auto then = [this, variant, items = done.items, received_at = done.received_at](
                          wire::Payload payload, const wire::Respond& to) {
        meter_->note_answer(variant, items, wire::steady_seconds() - received_at);
        to({Status::ok, std::move(payload)});
    };
    step(
        is_quick, std::move(respond), variant,
        [setting = setting_, done = std::move(done)]() mutable {
            return write_response(setting->name, setting->variants[done.variant], done.request,
                                  done.take_response());
        },
        then);
}

void InferenceHandler::fail(const wire::Respond& respond, std::optional<std::size_t> variant,
                            const ProtocolError& error) {
    meter_->note_error(variant, error.status());
    respond(wire::HttpResponse::of(error));
}

void InferenceHandler::attach(const Endpoint& endpoint) {
    profilers_.try_emplace(
        endpoint.connection, *loop_, *setting_, endpoint,
        std::bind_front(&InferenceHandler::on_profile, this, endpoint.connection));
}

void InferenceHandler::on_profile(ConnectionId connection, FrontEndEvent event) {
    const auto ended = profilers_.extract(connection);
    const ReplicaProfiler& profiler = ended.mapped();
    if (const auto* profile = std::get_if<Profiled>(&event)) {
        const wire::Signature& its = profile->metadata.signature;
        if (metadata_.signature.inputs.empty()) {
            metadata_.signature = its;
            metadata_.platform = profile->metadata.platform;
            profiled_row_size_ = row_size(profiler.sample(), its);
        }
        if (auto shared = metadata_.signature.shared_with(its)) {
            metadata_.signature = std::move(*shared);
            broker_.connections().add(profiler.endpoint(), *profile);
        } else {
            event = ConnectionLost{
                connection, fmt::format("it is {}, but another variant is {}; they must be alike",
                                        its.text(), metadata_.signature.text())};
        }
    }
    notify_(std::move(event));
}

void InferenceHandler::use(ConnectionId connection, std::size_t sharing) {
    broker_.connections().use(connection, sharing);
    broker_.tick();
}

void InferenceHandler::detach(ConnectionId connection) {
    profilers_.erase(connection);
    broker_.drop(connection);
}

void InferenceHandler::stop() {
    close();
    stops_by_ = wire::steady_seconds() + time_for_last_answers;
}

void InferenceHandler::tick() {
    const auto& connections = broker_.connections().all();
    if (stops_by_ || (is_closing_ && connections.empty())) {
        broker_.fail_all(ProtocolError("the service is stopping", Status::unavailable));
    }
    broker_.tick();
    if (is_closing_ && broker_.is_empty()) {
        profilers_.clear();
        while (!connections.empty()) broker_.drop(connections.begin()->first);
        if (!std::exchange(has_closed_, true)) notify_(FrontEndClosed{});
    }
    if (stops_by_ && (server_.busy_connections() == 0 || wire::steady_seconds() > *stops_by_)) {
        loop_->stop();
    }
    loop_->after(handler_tick_period, [this] { tick(); });
}

std::optional<std::size_t> InferenceHandler::variant_named(std::string_view version) const {
    const auto found = std::ranges::find(setting_->variants, version);
    if (found == setting_->variants.end()) return std::nullopt;
    return static_cast<std::size_t>(found - setting_->variants.begin());
}

bool InferenceHandler::is_ready(std::string_view version) const {
    return !is_closing_ && broker_.is_ready(variant_named(version));
}

std::optional<std::string> InferenceHandler::metrics() const {
    std::vector<std::size_t> replicas;
    std::vector<std::size_t> waiting;
    for (const Router& router : broker_.routers()) {
        replicas.push_back(router.queue().replicas.size());
        waiting.push_back(router.queue().waiting.size());
    }
    return prometheus_text(*setting_, *meter_, replicas, waiting);
}

}  // namespace berth::runtime
