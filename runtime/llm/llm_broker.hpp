#pragma once

#include <unordered_map>

#include "policies/mixing/turns.hpp"
#include "runtime/llm/engine_pool.hpp"
#include "runtime/llm/suspects.hpp"
#include "runtime/serving/traffic_meter.hpp"
#include "wire/openai/request.hpp"

namespace berth::runtime {

/// A request to a language model, and the way back to whoever made it.
struct Question {
    wire::OpenAiRequest request;
    AskedVariant by_name;
    Time received_at = 0;
    wire::Respond respond;     ///< For a whole answer, or for an error before a stream has begun.
    wire::SharedReply stream;  ///< Null in a batch.
};

/// Sees each request through to exactly one end: it sends the request where its variant's router
/// says, relays the answer, and tries again elsewhere for as long as the client has had nothing.
class LlmBroker {
public:
    /// The first three must outlive the broker. A batch's requests wait for as long as it takes.
    LlmBroker(wire::EventLoop& loop, const ServiceSetting& setting, TrafficMeter& meter,
              bool is_for_a_batch, NotifyEvent notify);

    [[nodiscard]] EnginePool& pool() { return pool_; }
    [[nodiscard]] const EnginePool& pool() const { return pool_; }
    [[nodiscard]] bool is_empty() const { return calls_.empty(); }

    void follow(const Routing& routing) { routing_ = routing; }
    [[nodiscard]] bool is_open() const { return routing_.is_open; }

    /// Throws ProtocolError if the request would wait too long. Call `dispatch` next.
    void accept(Question question);

    /// Sends what the routers want sent.
    void dispatch();

    /// Dispatches, and ends the requests that have waited too long.
    void tick();

    void fail_all(const wire::ProtocolError& error);

private:
    struct Call {
        Question question;
        std::size_t variant = 0;
        double prompt_tokens = 0;  ///< Estimated.
        int failures = 0;
        int refusals = 0;  ///< By replicas that seemed merely full.
        std::optional<ReplicaId> failed_on;
        Time queued_at = never;  ///< While its router has it waiting.

        /// The rest is of the attempt under way.
        std::optional<ReplicaId> replica;
        EngineLink::Connection connection;
        Time sent_at = 0;
        std::optional<EventRelay> relay;
        bool is_held_up = false;  ///< By its client, so its router has forgotten it.
    };

    [[nodiscard]] std::size_t next_variant();
    [[nodiscard]] std::size_t variant_with_room(AskedVariant by_name);
    void submit(RequestId id);
    void send(RequestId id, ReplicaId replica);
    void on_piece(RequestId id, std::string_view piece);
    void on_response(RequestId id, wire::HttpResponse response);
    void pause(RequestId id);
    void on_leaving(RequestId id);
    void on_stream_end(RequestId id, const wire::HttpResponse& response);
    void on_drop(ReplicaId replica);
    void end_overdue(Time now);

    /// Takes the request off its replica, which stops work on it when its connection closes.
    void hang_up(Call& call);

    /// Takes the request off its replica and its router.
    void withdraw(RequestId id);

    /// Tries again if the client has had nothing, and else ends its stream with an error.
    void break_off(RequestId id, std::string_view cause);

    void retry(RequestId id, wire::HttpResponse failure, bool is_a_failure = true);
    void finish_stream(RequestId id, const EventRelay& relay);
    void count_answer(RequestId id, std::optional<wire::Usage> counted, double output_estimate);
    void fail(RequestId id, const wire::ProtocolError& error);
    void fail(RequestId id, wire::HttpResponse response);

    wire::EventLoop* loop_;
    const ServiceSetting* setting_;
    TrafficMeter* meter_;
    bool is_for_a_batch_;
    std::vector<std::string> variant_fields_;
    EnginePool pool_;
    Routing routing_;
    Turns turns_;
    std::vector<Time> unserved_at_;  ///< When each variant last had no replica.
    std::unordered_map<RequestId, Call> calls_;
    Suspects suspects_;

    /// Connections whose streams are done, and of which only HTTP's own ending is still to come.
    struct Ending {
        ReplicaId replica{};
        Time since = 0;
        EngineLink::Connection connection;
    };
    std::unordered_map<RequestId, Ending> endings_;

    std::uint64_t calls_made_ = 0;
    Time sweeps_at_ = 0;
    wire::Lifetime lifetime_;
};

}  // namespace berth::runtime
