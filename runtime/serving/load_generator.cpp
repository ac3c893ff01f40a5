#include "runtime/serving/load_generator.hpp"

#include <sys/prctl.h>

#include <deque>
#include <thread>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "runtime/serving/fetch.hpp"
#include "wire/http/client.hpp"
#include "wire/http/routes.hpp"

namespace berth::runtime {
namespace {

using wire::Status;

constexpr std::size_t most_bytes_kept = std::size_t{256} << 20U;

class Generator {
public:
    Generator(const LoadTarget& target, const LoadPlan& plan)
        : target_(&target),
          plan_(&plan),
          route_(wire::model_route(target.model, target.version) + "/infer") {}

    LoadOutcome run() && {
        prctl(PR_SET_TIMERSLACK, 1);  // a late timer would count as latency
        next_ = plan_->next();
        start_ = wire::steady_seconds();
        loop_.post([this] { send_what_is_due(); });
        loop_.run();
        outcome_.seconds = elapsed();
        return std::move(outcome_);
    }

private:
    [[nodiscard]] Seconds elapsed() const { return wire::steady_seconds() - start_; }

    /// A request that is due while every connection is in use stays next, and its wait counts.
    void send_what_is_due() {
        while (next_ && next_->time <= elapsed() &&
               (!idle_.empty() || clients_.size() < plan_->most_connections)) {
            const Arrival due = *next_;
            next_ = plan_->next();
            send(due);
        }
        if (!next_ && idle_.size() == clients_.size()) loop_.stop();
        const bool has_room = !idle_.empty() || clients_.size() < plan_->most_connections;
        if (!next_ || !has_room || std::exchange(is_timer_set_, true)) return;
        loop_.after(next_->time - elapsed(), [this] {
            is_timer_set_ = false;
            send_what_is_due();
        });
    }

    void send(const Arrival& request) {
        if (idle_.empty()) {
            idle_.push_back(
                &clients_.emplace_back(loop_, target_->address, plan_->timeout, largest_reply));
        }
        wire::HttpClient* const client = idle_.back();
        idle_.pop_back();
        ++outcome_.sent;
        client->post(route_, payload_of(request.items),
                     [this, client, due = request.time](const wire::HttpResponse& response) {
                         count(response, elapsed() - due);
                         idle_.push_back(client);
                         send_what_is_due();
                     });
    }

    const wire::Payload& payload_of(std::size_t items) {
        if (bytes_kept_ > most_bytes_kept) {
            payloads_.clear();
            bytes_kept_ = 0;
        }
        const auto [entry, is_new] = payloads_.try_emplace(items);
        if (is_new) {
            entry->second = write_request(
                target_->metadata.signature.with_rows(plan_->sample, items), plan_->is_binary);
            bytes_kept_ += entry->second.body.size();
        }
        return entry->second;
    }

    void count(const wire::HttpResponse& response, Seconds latency) {
        if (response.status == Status::ok) {
            outcome_.latencies.add(latency);
            outcome_.on_time += latency <= plan_->latency_target ? 1 : 0;
            ++outcome_.by_version[wire::read_version(response.payload)];
        } else if (response.status == Status::unavailable) {
            ++outcome_.refused;
            outcome_.refusals.add(latency);
        } else if (outcome_.failed++ == 0) {
            outcome_.first_failure = response.problem();
        }
    }

    const LoadTarget* target_;
    const LoadPlan* plan_;
    std::string route_;
    wire::EventLoop loop_;
    std::deque<wire::HttpClient> clients_;
    std::vector<wire::HttpClient*> idle_;
    std::map<std::size_t, wire::Payload> payloads_;
    std::size_t bytes_kept_ = 0;
    std::optional<Arrival> next_;
    bool is_timer_set_ = false;
    Seconds start_ = 0;
    LoadOutcome outcome_;
};

}  // namespace

void LoadTarget::await(Seconds patience) {
    const auto reject = [&](std::string_view problem) {
        throw InputError(fmt::format("{}: {}", address.text(), on_one_line(problem)));
    };
    const wire::HttpResponse server = fetch(address, "/v2");
    if (server.status == Status::none) reject(server.problem() + "; is the service running?");
    if (server.status == Status::unauthorised) {
        reject("it needs its token; set BERTH_TOKEN, or give --token-file");
    }
    takes_binary = wire::offers_binary_tensors(server);
    if (model.empty()) model = wire::first_model_in(fetch(address, "/v2/models").payload.body);
    if (model.empty()) reject("it does not list its models; give --model");

    const std::string route = wire::model_route(model, version);
    for (const Seconds end = wire::steady_seconds() + patience;;) {
        const wire::HttpResponse readiness = fetch(address, route + "/ready");
        if (readiness.status == Status::ok) break;
        if (readiness.status != Status::unavailable || wire::steady_seconds() > end) {
            reject("the model is not ready: " + readiness.problem());
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    try {
        metadata = wire::Metadata::read(fetch(address, route).payload.body);
    } catch (const wire::ProtocolError& error) {
        reject(error.what());
    }
}

LoadOutcome generate_load(const LoadTarget& target, const LoadPlan& plan) {
    wire::raise_open_file_limit();
    return Generator(target, plan).run();
}

}  // namespace berth::runtime
