#include "runtime/llm/engine_pool.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace berth::runtime {
namespace {

/// Queues grow steeply beyond this share of an engine's capacity.
constexpr double planned_utilisation = 0.8;

constexpr Seconds report_period = 1;
constexpr double least_reported_change = 0.05;
constexpr double answers_remembered = 500;

ReplicaId replica_on(ConnectionId connection) {
    return static_cast<ReplicaId>(connection);
}

SharedLatencyModel as_latency_model(Seconds work) {
    return std::make_shared<LatencyModel>(std::vector<LatencyModel::Row>{{1, {work}}});
}

}  // namespace

EnginePool::EnginePool(wire::EventLoop& loop, const ServiceSetting& setting, bool is_for_a_batch,
                       NotifyEvent notify, OnDrop on_drop)
    : loop_(&loop),
      setting_(&setting),
      notify_(std::move(notify)),
      on_drop_(std::move(on_drop)),
      models_(setting.models) {
    while (routers_.size() < setting.variants.size()) {
        routers_.push_back(is_for_a_batch ? batch_router()
                                          : least_delay_router(setting.rules.order));
    }
}

void EnginePool::attach(const Endpoint& endpoint) {
    probes_.try_emplace(endpoint.connection, *loop_, *setting_, endpoint,
                        std::bind_front(&EnginePool::on_probe, this, endpoint.connection));
}

void EnginePool::on_probe(ConnectionId connection, std::variant<EngineFacts, std::string> outcome) {
    const Endpoint endpoint = probes_.extract(connection).mapped().endpoint();
    if (const auto* cause = std::get_if<std::string>(&outcome)) {
        notify_(ConnectionLost{connection, *cause});
        return;
    }
    const EngineFacts& facts = std::get<EngineFacts>(outcome);
    for (const std::string& name : facts.listed) {
        if (setting_->models.contains(name)) continue;
        AskedVariant& variant = models_.try_emplace(name, endpoint.variant).first->second;
        if (variant != endpoint.variant) variant.reset();
    }
    const Breed& breed =
        breeds_.try_emplace(endpoint.candidate, Breed{facts.speeds, endpoint.most_open})
            .first->second;
    links_.emplace(replica_on(connection), Member{{*loop_, *setting_, endpoint, facts}});
    notify_(Profiled{.connection = connection,
                     .models = {as_latency_model(work_of(breed))},
                     .exposure = facts.exposure});
}

void EnginePool::use(ConnectionId connection) {
    const auto found = links_.find(replica_on(connection));
    if (found == links_.end() || std::exchange(found->second.link.is_used, true)) return;
    const Endpoint& endpoint = found->second.link.endpoint();
    router(endpoint.variant)
        .add_replica(found->first, breeds_.at(endpoint.candidate).speeds, wire::steady_seconds());
}

void EnginePool::retire(ConnectionId connection) {
    const auto found = links_.find(replica_on(connection));
    if (found != links_.end()) found->second.link.is_retiring = true;
}

void EnginePool::drop(ConnectionId connection) {
    probes_.erase(connection);
    const auto found = links_.find(replica_on(connection));
    if (found == links_.end()) return;
    EngineLink& link = found->second.link;
    link.is_retiring = true;
    on_drop_(found->first);
    if (link.is_used) router(link.endpoint().variant).remove_replica(found->first);
    links_.erase(found);
}

void EnginePool::drop_all() {
    probes_.clear();
    while (!links_.empty()) drop(links_.begin()->second.link.endpoint().connection);
}

void EnginePool::review(Time now) {
    if (now >= reports_at_) {
        reports_at_ = now + report_period;
        report_work();
    }
    std::vector<ConnectionId> leaving;
    for (auto& [id, member] : links_) {
        EngineLink& link = member.link;
        const ConnectionId connection = link.endpoint().connection;
        link.tick(now);
        if (link.loss() || (link.is_retiring && link.open == 0)) {
            notify_(link.loss() ? FrontEndEvent(ConnectionLost{connection, *link.loss()})
                                : ConnectionRetired{connection});
            leaving.push_back(connection);
        } else if (link.is_used && std::exchange(member.limit, link.limit()) != link.limit()) {
            router(link.endpoint().variant).limit(id, member.limit);
        }
    }
    for (const ConnectionId connection : leaving) drop(connection);
}

/// Of replicas that are alike, the oldest has been watched for longest.
void EnginePool::report_work() {
    for (const auto& [id, member] : links_ | std::views::reverse) {
        const Endpoint& endpoint = member.link.endpoint();
        const auto speeds =
            member.link.is_used ? router(endpoint.variant).speeds(id) : std::nullopt;
        if (speeds) breeds_.at(endpoint.candidate).speeds = speeds;
    }
    for (auto& [candidate, breed] : breeds_) {
        const Seconds work = work_of(breed);
        if (std::abs(work - breed.reported_work) < least_reported_change * work) continue;
        breed.reported_work = work;
        notify_(WorkEstimated{candidate, as_latency_model(work)});
    }
}

Seconds EnginePool::work_of(const Breed& breed) const {
    constexpr Seconds least_work = 1e-6;
    EngineSpeeds speeds = breed.speeds.value_or(EngineSpeeds{});
    speeds.most_active = std::min(speeds.most_active, static_cast<double>(breed.most_open));
    return std::max(least_work, speeds.work(uncached_tokens_, output_tokens_)) /
           planned_utilisation;
}

std::size_t EnginePool::staying(std::size_t variant) const {
    return static_cast<std::size_t>(std::ranges::count_if(links_, [&](const auto& entry) {
        const EngineLink& link = entry.second.link;
        return link.endpoint().variant == variant && link.is_used && !link.is_retiring;
    }));
}

void EnginePool::note_usage(const TokenUsage& usage) {
    answers_ = std::min(answers_ + 1, answers_remembered);
    const auto uncached = static_cast<double>(usage.prompt - usage.cached.value_or(0));
    uncached_tokens_ += (uncached - uncached_tokens_) / answers_;
    output_tokens_ += (static_cast<double>(usage.completion) - output_tokens_) / answers_;
}

}  // namespace berth::runtime
