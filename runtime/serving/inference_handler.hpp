#pragma once

#include <atomic>

#include "runtime/serving/body_budget.hpp"
#include "runtime/serving/handler.hpp"
#include "runtime/serving/replica_profiler.hpp"
#include "runtime/serving/request_broker.hpp"
#include "wire/http/routes.hpp"

namespace berth::runtime {

/// Speaks the Open Inference Protocol: decodes requests for the broker, and encodes their answers.
class InferenceHandler final : public Handler, public wire::ModelServer {
public:
    /// The arguments must outlive the handler. Throws std::runtime_error if it cannot listen.
    InferenceHandler(wire::EventLoop& loop, const ServiceSetting& setting, TrafficMeter& meter,
                     NotifyEvent notify);

    [[nodiscard]] int port() const override { return server_.port(); }
    void attach(const Endpoint& endpoint) override;
    void use(ConnectionId connection, std::size_t sharing) override;
    void retire(ConnectionId connection) override { broker_.connections().retire(connection); }
    void detach(ConnectionId connection) override;
    void follow(const Routing& routing) override { broker_.follow(routing); }
    void close() override { is_closing_ = true; }
    void stop() override;

private:
    [[nodiscard]] const wire::Metadata& metadata() const override { return metadata_; }
    [[nodiscard]] bool is_ready(std::string_view version) const override;
    [[nodiscard]] std::optional<std::string> metrics() const override;
    void infer(std::string_view version, wire::HttpRequest request,
               const wire::Respond& respond) override;

    void accept(PendingRequest pending);
    void answer(PendingRequest done);
    void fail(const wire::Respond& respond, std::optional<std::size_t> variant,
              const wire::ProtocolError& error);

    /// Runs `work`, here or on a helper thread, and then gives `then` its result here. If `work`
    /// throws, the request fails instead.
    void step(bool is_quick, wire::Respond respond, std::optional<std::size_t> variant, auto work,
              auto then);

    void tick();
    void on_profile(ConnectionId connection, FrontEndEvent event);
    [[nodiscard]] std::optional<std::size_t> variant_named(std::string_view version) const;

    wire::EventLoop* loop_;
    const ServiceSetting* setting_;
    TrafficMeter* meter_;
    NotifyEvent notify_;
    wire::Metadata metadata_;
    wire::HttpServer server_;
    RequestBroker broker_;
    std::map<ConnectionId, ReplicaProfiler> profilers_;
    double profiled_row_size_ = 1;
    BodyBudget bodies_{setting_->limits.memory};
    std::atomic<std::size_t> unread_bytes_ = 0;  ///< In requests that wait for a helper thread.
    bool is_closing_ = false;
    bool has_closed_ = false;
    std::optional<Seconds> stops_by_;
};

}  // namespace berth::runtime
