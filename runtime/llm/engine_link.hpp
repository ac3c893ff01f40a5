#pragma once

#include <deque>

#include "runtime/llm/engine_probe.hpp"

namespace berth::runtime {

/// The front end's connections to one replica, and its opinion of the replica's health.
class EngineLink {
public:
    using Connection = std::unique_ptr<wire::HttpClient>;

    /// The loop and the setting must outlive the link.
    EngineLink(wire::EventLoop& loop, const ServiceSetting& setting, Endpoint endpoint,
               EngineFacts facts);

    [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }
    [[nodiscard]] const EngineFacts& facts() const { return facts_; }

    /// The name to ask for. One that the engine lists, such as an adapter's, is kept.
    [[nodiscard]] std::string_view model_for(const std::string& asked) const;

    /// Each open request has a connection. One that is not given back is closed.
    [[nodiscard]] Connection take_connection();
    void give_back(Connection connection, Time now);

    /// The most requests that may be open on the replica now.
    [[nodiscard]] std::size_t limit() const;

    /// Why the replica is to be given up, if it is.
    [[nodiscard]] const std::optional<std::string>& loss() const { return loss_; }

    void note_sign_of_life(Time now) { heard_at_ = now; }
    void note_answer(std::string_view route, Seconds duration);

    /// The replica has turned a request away. It gets no more than it has until it has answered
    /// some, or if it has none, nothing for a moment.
    void note_fullness(Time now);

    /// Either may be the request's fault, so the replica rests while it is asked something simple.
    void note_broken_connection();
    void note_server_error(std::string_view route);

    void tick(Time now);

    std::size_t open = 0;
    std::size_t held_up = 0;  ///< Of those, the streams that their router has been told to forget.
    bool is_used = false;     ///< Its variant's router has it.
    bool is_retiring = false;

private:
    void on_check(const wire::HttpResponse& response);
    void ping();

    wire::EventLoop* loop_;
    const ServiceSetting* setting_;
    Endpoint endpoint_;
    EngineFacts facts_;
    std::deque<std::pair<Time, Connection>> idle_;  ///< From the one that has been idle longest.
    double room_ = never;
    Time full_at_ = -never;
    Time rests_until_ = -never;
    bool is_resting_ = false;
    Time heard_at_ = never;  ///< Or when the replica was last idle.
    Seconds longest_answer_ = 0;
    Connection ping_;
    std::string_view proven_route_;
    int errors_in_a_row_ = 0;
    Connection check_;
    std::optional<std::string> loss_;
};

}  // namespace berth::runtime
