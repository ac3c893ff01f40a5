#include "runtime/serving/replica_profiler.hpp"

#include <utility>

#include <fmt/format.h>

#include "policies/core/statistics.hpp"
#include "policies/serving/latency_learner.hpp"
#include "runtime/serving/port_holder.hpp"
#include "wire/http/routes.hpp"

namespace berth::runtime {
namespace {

using wire::Status;

constexpr Seconds readiness_poll_period = 0.03;

/// Some servers know nothing of a model until they have loaded it.
constexpr Seconds patience_with_an_unknown_model = 10;

constexpr std::size_t fewest_samples = 3;
constexpr std::size_t most_samples = 24;
constexpr Seconds longest_row = 0.1;

/// Once a call takes this many latency targets, larger batches are not profiled.
constexpr double slowest_of_interest = 2;

}  // namespace

ReplicaProfiler::ReplicaProfiler(wire::EventLoop& loop, const ServiceSetting& setting,
                                 Endpoint endpoint, NotifyEvent notify)
    : loop_(&loop),
      setting_(&setting),
      endpoint_(std::move(endpoint)),
      notify_(std::move(notify)),
      route_(wire::model_route(endpoint_.model_name)),
      result_{endpoint_.connection} {
    while (clients_.size() < endpoint_.sharings.back()) {
        clients_.emplace_back(loop, endpoint_.address, setting.start_timeout,
                              setting.limits.memory);
    }
    await_readiness();
}

void ReplicaProfiler::await_readiness() {
    if (const auto stranger = stranger_at(endpoint_.address)) {
        give_up(*stranger);
        return;
    }
    wire::HttpClient& client = clients_.front();
    client.get(route_ + "/ready", [&, this](const wire::HttpResponse& readiness) {
        const Seconds now = wire::steady_seconds();
        unknown_since_ =
            readiness.status == Status::not_found ? std::min(unknown_since_, now) : never;
        if (readiness.status == Status::ok) {
            client.get("/v2", [&, this](const wire::HttpResponse& server) {
                result_.takes_binary = wire::offers_binary_tensors(server);
                client.get(route_, std::bind_front(&ReplicaProfiler::read_metadata, this));
            });
        } else if (now > unknown_since_ + patience_with_an_unknown_model) {
            give_up(fmt::format("it has no {}/ready; set the variant's model_name", route_));
        } else if (now > started_at_ + setting_->start_timeout) {
            give_up(fmt::format("it was not ready at {} within the start_timeout ({})",
                                endpoint_.address.text(), readiness.problem()));
        } else {
            loop_->after(readiness_poll_period, lifetime_.guard([this] { await_readiness(); }));
        }
    });
}

/// What the metadata leaves out is taken from the sample, and from the answer to it.
void ReplicaProfiler::read_metadata(const wire::HttpResponse& response) try {
    if (response.status == Status::ok) {
        result_.metadata = wire::Metadata::read(response.payload.body);
    } else if (response.status != Status::not_found) {
        throw wire::ProtocolError(response.problem());
    }
    wire::Signature& signature = result_.metadata.signature;
    sample_ = setting_->sample;
    if (signature.inputs.empty()) {
        if (sample_.inputs.empty()) {
            give_up("its metadata lists no inputs; give the service a sample to take them from");
            return;
        }
        signature.inputs = specs_like(sample_.inputs);
        // The first length of a sample is not known to count rows, unless it is 1.
        times_batches_ = setting_->rules.has_independent_items ||
                         std::ranges::count(sample_.inputs, 1, &wire::Tensor::rows) ==
                             std::ssize(sample_.inputs);
    }
    if (sample_.inputs.empty()) sample_.inputs = signature.sample(1);
    signature.may_have_other_outputs = signature.outputs.empty();
    signature.fit(sample_);
    if (signature.outputs.empty()) {
        clients_.front().post(route_ + "/infer", write_request(sample_, result_.takes_binary),
                              std::bind_front(&ReplicaProfiler::read_outputs, this));
    } else {
        start_timing();
    }
} catch (const wire::ProtocolError& error) {
    give_up(fmt::format("its metadata or the sample will not do: {}", error.what()));
}

void ReplicaProfiler::read_outputs(const wire::HttpResponse& response) try {
    if (response.status != Status::ok) throw wire::ProtocolError(response.problem());
    result_.metadata.signature.outputs =
        specs_like(read_response(response.payload, setting_->limits.memory).outputs);
    start_timing();
} catch (const wire::ProtocolError& error) {
    give_up_on_call(error.what());
}

void ReplicaProfiler::start_timing() {
    const wire::Signature& signature = result_.metadata.signature;
    if (setting_->rules.has_independent_items && !signature.takes_batches(true)) {
        give_up(
            fmt::format("independent_rows needs a first dimension of -1 on every input and output, "
                        "but the model is {}",
                        signature.text()));
        return;
    }
    times_batches_ = times_batches_ && signature.takes_batches();
    start_row();
}

void ReplicaProfiler::give_up_on_call(const std::string& problem) {
    give_up(fmt::format(
        "it failed a call to profile it ({}){}", problem,
        setting_->sample.inputs.empty() ? "; if made-up inputs will not do, give a sample" : ""));
}

const LatencyModel* ReplicaProfiler::known() const {
    return endpoint_.known.empty() ? nullptr : endpoint_.known[result_.models.size()].get();
}

void ReplicaProfiler::start_row() {
    std::size_t items =
        rows_.empty() ? 1 : std::min(2 * rows_.back().items, setting_->largest_batch);
    if (const LatencyModel* model = known()) items = model->rows()[model->rows().size() / 2].items;
    const wire::Signature& signature = result_.metadata.signature;
    if (!times_batches_) items = std::min(signature.rows_in(sample_), LatencyModel::most_items);
    rows_.push_back({items});
    payload_ = write_request(times_batches_ ? signature.with_rows(sample_, items) : sample_,
                             result_.takes_binary);
    row_ends_at_ = never;
    for (std::size_t i = 0; i < endpoint_.sharings[result_.models.size()]; ++i) {
        call(clients_[i], true);
    }
}

void ReplicaProfiler::call(wire::HttpClient& client, bool is_warm_up) {
    ++calls_out_;
    client.post(route_ + "/infer", payload_,
                [&client, this, is_warm_up,
                 sent = wire::steady_seconds()](const wire::HttpResponse& response) {
                    on(client, response,
                       is_warm_up ? std::nullopt : std::optional(wire::steady_seconds() - sent));
                });
}

void ReplicaProfiler::on(wire::HttpClient& client, const wire::HttpResponse& response,
                         std::optional<Seconds> time) {
    --calls_out_;
    const Seconds now = wire::steady_seconds();
    row_ends_at_ = std::min(row_ends_at_, now + longest_row);
    std::vector<Seconds>& samples = rows_.back().samples;
    if (response.status != Status::ok) failure_ = response.problem();
    if (time) samples.push_back(*time);
    const bool has_enough = samples.size() >= (now < row_ends_at_ ? most_samples : fewest_samples);
    if (failure_.empty() && !has_enough) {
        call(client, false);
    } else if (calls_out_ == 0) {
        end_row();
    }
}

void ReplicaProfiler::end_row() {
    const LatencyModel::Row row = rows_.back();
    if (!failure_.empty() && rows_.size() == 1) {
        give_up_on_call(failure_);
        return;
    }
    if (!std::exchange(failure_, {}).empty()) {
        rows_.pop_back();  // the batch is too large for the replica
    } else if (known() == nullptr && row.items < setting_->largest_batch && times_batches_ &&
               median(row.samples) < slowest_of_interest * setting_->rules.latency_target) {
        start_row();
        return;
    }
    const LatencyModel* model = known();
    result_.models.push_back(std::make_shared<LatencyModel>(
        model != nullptr ? model->slowed_by(median(row.samples) / model->mean(row.items))
                         : LatencyLearner(LatencyModel(rows_)).model()));
    rows_.clear();
    if (result_.models.size() < endpoint_.sharings.size()) {
        start_row();
    } else if (endpoint_.may_ignore_its_token) {
        try_without_token();
    } else {
        end(std::move(result_));
    }
}

/// The test is an inference, since many servers leave their health routes open on purpose.
void ReplicaProfiler::try_without_token() {
    clients_.clear();  // some servers take one connection at a time
    wire::HttpClient& stranger =
        clients_.emplace_back(*loop_, wire::Address{endpoint_.address.host, endpoint_.address.port},
                              setting_->timeout / 2, setting_->limits.memory);
    stranger.post(route_ + "/infer", write_request(sample_, result_.takes_binary),
                  [this](const wire::HttpResponse& response) {
                      if (response.status == Status::ok) {
                          result_.exposure = exposure_at(endpoint_.address);
                      }
                      end(std::move(result_));
                  });
}

void ReplicaProfiler::end(FrontEndEvent event) {
    loop_->post(lifetime_.guard([notify = notify_, event = std::move(event)] { notify(event); }));
}

}  // namespace berth::runtime
