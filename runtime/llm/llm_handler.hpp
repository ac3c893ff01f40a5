#pragma once

#include "runtime/llm/llm_broker.hpp"
#include "runtime/serving/handler.hpp"

namespace berth::runtime {

/// Requests that come from a file and not from clients.
class RequestFeed {
public:
    virtual ~RequestFeed() = default;

    /// Gives the broker as many as it has room for. Throws std::runtime_error if it cannot go on.
    virtual void feed(LlmBroker& broker, const NotifyEvent& notify) = 0;

    /// Returns when every answer so far is safe, and throws as above.
    virtual void finish(const NotifyEvent& notify) = 0;
};

/// Speaks OpenAI's API.
class LlmHandler final : public Handler {
public:
    /// As for MakeHandler. With a feed, clients get only the models and the metrics.
    LlmHandler(wire::EventLoop& loop, const ServiceSetting& setting, TrafficMeter& meter,
               NotifyEvent notify, std::shared_ptr<RequestFeed> feed);

    [[nodiscard]] int port() const override { return server_.port(); }
    void attach(const Endpoint& endpoint) override { broker_.pool().attach(endpoint); }
    void use(ConnectionId connection, std::size_t sharing) override;
    void retire(ConnectionId connection) override { broker_.pool().retire(connection); }
    void detach(ConnectionId connection) override { broker_.pool().drop(connection); }
    void follow(const Routing& routing) override { broker_.follow(routing); }
    void close() override;
    void stop() override;

private:
    void handle(wire::HttpRequest request, const wire::SharedReply& reply);
    void infer(wire::HttpRequest request, std::string_view route, const wire::SharedReply& reply);
    [[nodiscard]] wire::HttpResponse describe(const std::vector<std::string>& path) const;
    [[nodiscard]] std::string model_entry(std::string_view name) const;
    [[nodiscard]] AskedVariant variant_for(std::string_view model) const;
    [[nodiscard]] std::string metrics() const;
    void require_ready() const;
    void feed();
    void end_closing();
    void tick();

    wire::EventLoop* loop_;
    const ServiceSetting* setting_;
    TrafficMeter* meter_;
    NotifyEvent notify_;
    std::shared_ptr<RequestFeed> feed_;
    wire::HttpServer server_;
    LlmBroker broker_;
    std::time_t created_ = std::time(nullptr);
    bool is_closing_ = false;
    bool has_closed_ = false;
    std::string fault_;
    std::optional<Seconds> stops_by_;
};

}  // namespace berth::runtime
