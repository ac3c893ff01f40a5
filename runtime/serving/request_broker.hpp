// Takes requests to replicas and their answers back. Each request that it accepts is answered
// exactly once, whatever becomes of the replicas.
#pragma once

#include "policies/mixing/turns.hpp"
#include "runtime/serving/pending_request.hpp"
#include "runtime/serving/replica_connections.hpp"

namespace berth::runtime {

class RequestBroker {
public:
    struct Callbacks {
        std::function<void(PendingRequest)> answer;  ///< All the request's items are done.
        std::function<void(PendingRequest, const wire::ProtocolError&)> fail;
        NotifyEvent notify;
    };

    /// The loop and the setting must outlive the broker.
    RequestBroker(wire::EventLoop& loop, const ServiceSetting& setting, Callbacks callbacks);

    /// Throws ProtocolError if the request is refused.
    void accept(PendingRequest pending);

    [[nodiscard]] ReplicaConnections& connections() { return connections_; }
    void drop(ConnectionId connection);
    void follow(Routing routing);

    /// Times requests out and starts calls. Call it after any change to the connections, and
    /// several times a second.
    void tick();

    void fail_all(const wire::ProtocolError& error);

    /// Whether that variant, or with none any variant, can take requests.
    [[nodiscard]] bool is_ready(std::optional<std::size_t> variant) const;
    [[nodiscard]] bool is_empty() const { return requests_.empty(); }
    [[nodiscard]] const std::vector<Router>& routers() const { return routers_; }

private:
    [[nodiscard]] std::size_t next_variant();
    [[nodiscard]] std::optional<std::size_t> place(const PendingRequest& pending, const Part& part);
    [[nodiscard]] std::uint64_t form_of(const PendingRequest& pending);
    [[nodiscard]] bool is_backed_up(std::size_t variant, Time now) const;

    void start_calls(std::size_t variant);
    void on(ConnectionId connection, ReplicaId lane, std::size_t variant,
            const wire::HttpResponse& response);
    void deliver(std::span<const Part> call, std::vector<wire::InferResponse> pieces);
    void blame(std::span<const Part> call, const wire::ProtocolError& error);
    void retry_alone(Part part, PendingRequest& pending);
    void rescue_stranded(std::size_t variant);
    void fail(RequestId id, const wire::ProtocolError& error);
    [[nodiscard]] PendingRequest take(RequestId id);

    const ServiceSetting* setting_;
    Callbacks callbacks_;
    std::vector<Router> routers_;
    ReplicaConnections connections_;
    Routing routing_;
    Turns turns_;

    PendingRequests requests_;
    std::size_t bytes_held_ = 0;
    std::size_t requests_taken_ = 0;
    std::map<std::string, std::uint64_t> forms_;
    std::uint64_t forms_made_ = 0;
};

}  // namespace berth::runtime
