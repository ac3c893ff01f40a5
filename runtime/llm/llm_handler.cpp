#include "runtime/llm/llm_handler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace berth::runtime {
namespace {

using wire::ProtocolError;
using wire::Status;

ProtocolError stopping() {
    return ProtocolError("the service is stopping", Status::unavailable);
}

}  // namespace

LlmHandler::LlmHandler(wire::EventLoop& loop, const ServiceSetting& setting, TrafficMeter& meter,
                       NotifyEvent notify, std::shared_ptr<RequestFeed> feed)
    : loop_(&loop),
      setting_(&setting),
      meter_(&meter),
      notify_(std::move(notify)),
      feed_(std::move(feed)),
      server_(loop, setting.address, setting.limits, std::bind_front(&LlmHandler::handle, this)),
      broker_(loop, setting, meter, feed_ != nullptr, notify_) {
    server_.word_refusals_with(&wire::openai_refusal);
    server_.on_refusal([this](Status status) {
        if (status != Status::unauthorised) meter_->note_error(std::nullopt, status);
    });
    loop_->post([this] { tick(); });
}

void LlmHandler::handle(wire::HttpRequest request, const wire::SharedReply& reply) try {
    const std::vector<std::string> path = wire::path_of(request.target);
    const std::string route = fmt::format("/{}", fmt::join(path, "/"));
    if (std::ranges::count(wire::inference_routes, route) > 0) {
        wire::require_method(request, "POST");
        infer(std::move(request), route, reply);
        return;
    }
    wire::HttpResponse response = describe(path);
    wire::require_method(request, "GET");
    reply->send(std::move(response));
} catch (const ProtocolError& error) {
    reply->send(wire::openai_refusal(error));
}

void LlmHandler::infer(wire::HttpRequest request, std::string_view route,
                       const wire::SharedReply& reply) try {
    // The server's memory counts a body as it came, and no client of this API compresses one.
    if (!request.encoding.empty() && request.encoding != "identity") {
        throw ProtocolError("send the body without a Content-Encoding");
    }
    wire::OpenAiRequest read(route, wire::JsonSpan::of(request.payload.body));
    if (feed_) throw ProtocolError("the service is busy with a batch", Status::unavailable);
    require_ready();
    const AskedVariant variant = variant_for(read.model());
    broker_.accept({std::move(read), variant, request.received_at,
                    std::bind_front(&wire::Reply::send, reply), reply});
    broker_.dispatch();
} catch (const ProtocolError& error) {
    meter_->note_error(std::nullopt, error.status());
    throw;
}

void LlmHandler::require_ready() const {
    if (is_closing_) throw stopping();
    if (!broker_.is_open()) throw ProtocolError("the service is not ready", Status::unavailable);
}

AskedVariant LlmHandler::variant_for(std::string_view model) const {
    if (model.empty()) return std::nullopt;
    const auto& models = broker_.pool().models();
    if (const auto found = models.find(model); found != models.end()) return found->second;
    throw ProtocolError(fmt::format(R"(there is no model "{:.200}"; ask for "{}", or see {})",
                                    model, setting_->name, wire::models_route),
                        Status::not_found);
}

wire::HttpResponse LlmHandler::describe(const std::vector<std::string>& path) const {
    if (path == std::vector<std::string>{"metrics"}) {
        return {Status::ok, {metrics()}, wire::prometheus_type};
    }
    if (path == std::vector<std::string>{"health"}) {
        require_ready();
        return {Status::ok, {R"({"status":"ok"})"}};
    }
    if (path.size() < 2 || path[0] != "v1" || path[1] != "models") {
        throw ProtocolError(
            fmt::format("there is no such route; there are {} and {}",
                        fmt::join(wire::inference_routes, ", "), wire::models_route),
            Status::not_found);
    }
    require_ready();
    if (path.size() > 2) {
        const std::string name = fmt::to_string(fmt::join(path.begin() + 2, path.end(), "/"));
        std::ignore = variant_for(name);
        return {Status::ok, {model_entry(name)}};
    }
    // Many clients take the first model that is listed.
    std::vector<std::string> entries{model_entry(setting_->name)};
    for (const std::string& variant : setting_->variants) {
        if (variant != setting_->name) entries.push_back(model_entry(variant));
    }
    return {Status::ok,
            {fmt::format(R"({{"object":"list","data":[{}]}})", fmt::join(entries, ","))}};
}

std::string LlmHandler::model_entry(std::string_view name) const {
    const RoutingRules& rules = setting_->rules;
    const std::string target = rules.latency_target == never
                                   ? ""
                                   : fmt::format(R"(,"ttft_ms":{},"on_time":{})",
                                                 1000 * rules.latency_target, rules.on_time_target);
    return fmt::format(R"({{"id":{},"object":"model","created":{},"owned_by":"berth"{}}})",
                       wire::json_string(name), created_, target);
}

std::string LlmHandler::metrics() const {
    std::vector<std::size_t> replicas;
    std::vector<std::size_t> waiting;
    for (std::size_t variant = 0; variant < setting_->variants.size(); ++variant) {
        replicas.push_back(broker_.pool().staying(variant));
        waiting.push_back(broker_.pool().router(variant).waiting());
    }
    return prometheus_text(*setting_, *meter_, replicas, waiting);
}

void LlmHandler::use(ConnectionId connection, std::size_t /*sharing*/) {
    broker_.pool().use(connection);
    broker_.dispatch();
}

/// A batch does not wait for its open requests, as replicas that are being stopped answer wrongly.
void LlmHandler::close() {
    is_closing_ = true;
    if (feed_) broker_.fail_all(stopping());
}

void LlmHandler::stop() {
    close();
    broker_.fail_all(stopping());
    stops_by_ = wire::steady_seconds() + time_for_last_answers;
}

void LlmHandler::feed() try {
    feed_->feed(broker_, notify_);
} catch (const std::runtime_error& error) {
    fault_ = error.what();
    close();
}

void LlmHandler::end_closing() {
    broker_.pool().drop_all();
    try {
        if (feed_) feed_->finish(notify_);
    } catch (const std::runtime_error& error) {
        if (fault_.empty()) fault_ = error.what();
    }
    notify_(FrontEndClosed{fault_});
}

void LlmHandler::tick() {
    if (feed_ && broker_.is_open() && !is_closing_) feed();
    if (is_closing_ && broker_.pool().is_empty()) broker_.fail_all(stopping());
    broker_.tick();
    if (is_closing_ && broker_.is_empty() && !std::exchange(has_closed_, true)) end_closing();
    if (stops_by_ && (server_.busy_connections() == 0 || wire::steady_seconds() > *stops_by_)) {
        loop_->stop();
    }
    loop_->after(handler_tick_period, [this] { tick(); });
}

}  // namespace berth::runtime
