#pragma once

#include "policies/llm/engine_speeds.hpp"
#include "runtime/llm/event_relay.hpp"
#include "runtime/serving/setting.hpp"
#include "wire/http/client.hpp"

namespace berth::runtime {

/// What is known of an engine before it has had a client's request.
struct EngineFacts {
    std::string model;                ///< The name to ask it for.
    std::vector<std::string> listed;  ///< All the names that it answers to.
    Exposure exposure = Exposure::nobody;
    std::optional<EngineSpeeds> speeds;
};

/// The least that an engine can be asked to do on that route.
[[nodiscard]] std::string least_request(std::string_view route, std::string_view model);

/// Waits for a new replica to load its model, finds out whether it checks its token, and times it
/// if need be.
class EngineProbe {
public:
    /// With the facts, or with why the replica will not do. It may destroy the probe.
    using OnEnd = std::function<void(std::variant<EngineFacts, std::string>)>;

    /// The loop and the setting must outlive the probe.
    EngineProbe(wire::EventLoop& loop, const ServiceSetting& setting, Endpoint endpoint,
                OnEnd on_end);

    [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }

private:
    void await_models();
    void choose_model(std::vector<std::string> listed);
    void try_without_token();
    void try_with_token();
    void time_a_stream(bool is_warm_up);
    void end(std::variant<EngineFacts, std::string> outcome);

    /// A new connection, as some servers take one at a time.
    [[nodiscard]] wire::HttpClient& connect(const std::string& token, Seconds timeout);

    wire::EventLoop* loop_;
    const ServiceSetting* setting_;
    Endpoint endpoint_;
    OnEnd on_end_;
    Time started_at_ = wire::steady_seconds();
    EngineFacts facts_;
    std::optional<wire::HttpClient> client_;
    wire::Lifetime lifetime_;
};

}  // namespace berth::runtime
