#pragma once

#include <deque>

#include "runtime/serving/setting.hpp"
#include "wire/http/client.hpp"

namespace berth::runtime {

/// Waits for a new replica job to be ready, reads its metadata, and times its calls by their size
/// and by how many it is given at once. The profiler ends with a Profiled or a ConnectionLost
/// event, whose handler may destroy it.
class ReplicaProfiler {
public:
    /// The loop and the setting must outlive the profiler.
    ReplicaProfiler(wire::EventLoop& loop, const ServiceSetting& setting, Endpoint endpoint,
                    NotifyEvent notify);

    [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }

    /// The request that the replica was timed with, once it has been.
    [[nodiscard]] const wire::InferRequest& sample() const { return sample_; }

private:
    void await_readiness();
    void read_metadata(const wire::HttpResponse& response);
    void read_outputs(const wire::HttpResponse& response);
    void start_timing();
    void start_row();
    void call(wire::HttpClient& client, bool is_warm_up);
    void on(wire::HttpClient& client, const wire::HttpResponse& response,
            std::optional<Seconds> time);
    void end_row();
    void try_without_token();
    void end(FrontEndEvent event);
    void give_up_on_call(const std::string& problem);
    void give_up(std::string cause) { end(ConnectionLost{endpoint_.connection, std::move(cause)}); }

    [[nodiscard]] const LatencyModel* known() const;

    wire::EventLoop* loop_;
    const ServiceSetting* setting_;
    Endpoint endpoint_;
    NotifyEvent notify_;
    std::string route_;
    std::deque<wire::HttpClient> clients_;
    Seconds started_at_ = wire::steady_seconds();
    Seconds unknown_since_ = never;

    Profiled result_;
    wire::InferRequest sample_;
    bool times_batches_ = true;            ///< Or else only the sample, as it is.
    std::vector<LatencyModel::Row> rows_;  ///< For the current sharing; the last is being timed.
    wire::Payload payload_;
    Seconds row_ends_at_ = 0;
    std::size_t calls_out_ = 0;
    std::string failure_;  ///< Why a call of the current row failed, if one did.
    wire::Lifetime lifetime_;
};

}  // namespace berth::runtime
