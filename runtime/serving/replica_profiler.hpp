#pragma once

#include <deque>

#include "runtime/serving/setting.hpp"
#include "wire/http/client.hpp"
#include "wire/http/local_socket.hpp"

namespace berth::runtime {

/// Waits for a new replica job to be ready, reads its metadata, and times its calls by their size
/// and by how many it is given at once. It ends by telling of a Profiled or a ConnectionLost, at
/// which it may be destroyed.
class ReplicaProfiler {
public:
    /// The setting must outlive it.
    ReplicaProfiler(wire::EventLoop& loop, const ServiceSetting& setting, Endpoint endpoint,
                    NotifyEvent notify);

    [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }

private:
    void await_readiness();
    void read_metadata(const wire::HttpResponse& response);
    void start_row();
    void call(wire::HttpClient& client, bool is_warm_up);
    void on(wire::HttpClient& client, const wire::HttpResponse& response,
            std::optional<Seconds> time);
    void end_row();
    void try_without_token();
    void end(FrontEndEvent event);
    void give_up(std::string cause) { end(ConnectionLost{endpoint_.connection, std::move(cause)}); }

    [[nodiscard]] const LatencyModel* known() const;

    /// Nothing for a replica on another node.
    [[nodiscard]] std::optional<wire::LocalListener> listener() const;

    wire::EventLoop* loop_;
    const ServiceSetting* setting_;
    Endpoint endpoint_;
    NotifyEvent notify_;
    std::string route_;
    std::deque<wire::HttpClient> clients_;
    Seconds started_at_ = wire::steady_seconds();
    Seconds unknown_since_ = never;

    Profiled result_;
    wire::Tensors sample_;
    std::vector<LatencyModel::Row> rows_;  ///< Of the sharing in hand; the last is being timed.
    wire::Payload payload_;
    Seconds row_ends_at_ = 0;
    std::size_t calls_out_ = 0;
    std::string failure_;  ///< Of one of the row's calls.
    wire::Lifetime lifetime_;
};

}  // namespace berth::runtime
