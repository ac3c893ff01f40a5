#pragma once

#include "policies/llm/llm_router.hpp"
#include "runtime/llm/engine_link.hpp"

namespace berth::runtime {

/// A language model's replicas, from their start to their end, and each variant's router over them.
/// It keeps the service's planner told of what a request costs each replica.
class EnginePool {
public:
    /// Is called before a replica is forgotten, and must take its open requests off it.
    using OnDrop = std::function<void(ReplicaId)>;

    /// The loop and the setting must outlive the pool.
    EnginePool(wire::EventLoop& loop, const ServiceSetting& setting, bool is_for_a_batch,
               NotifyEvent notify, OnDrop on_drop);

    void attach(const Endpoint& endpoint);
    void use(ConnectionId connection);
    void retire(ConnectionId connection);
    void drop(ConnectionId connection);
    void drop_all();

    /// Brings the routers' limits up to date, and lets go of replicas that are lost or have
    /// retired.
    void review(Time now);

    [[nodiscard]] EngineLink& link(ReplicaId id) { return links_.at(id).link; }
    [[nodiscard]] LlmRouter& router(std::size_t variant) const { return *routers_[variant]; }

    /// The variant's replicas that are to get more requests.
    [[nodiscard]] std::size_t staying(std::size_t variant) const;
    [[nodiscard]] bool is_empty() const { return links_.empty(); }

    /// The setting's names, and those that replicas have listed.
    [[nodiscard]] const auto& models() const { return models_; }

    void note_usage(const TokenUsage& usage);

private:
    struct Member {
        EngineLink link;
        std::size_t limit = SIZE_MAX;  ///< As its router has it.
    };

    /// What is known of replicas that are alike, which outlasts them.
    struct Breed {
        std::optional<EngineSpeeds> speeds;
        std::size_t most_open = SIZE_MAX;
        Seconds reported_work = 0;
    };

    void on_probe(ConnectionId connection, std::variant<EngineFacts, std::string> outcome);
    void report_work();

    /// The time for which a usual request holds an engine, in the planner's terms.
    [[nodiscard]] Seconds work_of(const Breed& breed) const;

    wire::EventLoop* loop_;
    const ServiceSetting* setting_;
    NotifyEvent notify_;
    OnDrop on_drop_;
    std::vector<std::unique_ptr<LlmRouter>> routers_;
    std::map<ConnectionId, EngineProbe> probes_;
    std::map<ReplicaId, Member> links_;
    std::map<std::string, AskedVariant, std::less<>> models_;
    std::map<std::size_t, Breed> breeds_;  ///< By candidate.

    /// The mean request, which is a guess until one has been answered.
    double uncached_tokens_ = 500;
    double output_tokens_ = 200;
    double answers_ = 0;
    Time reports_at_ = 0;
};

}  // namespace berth::runtime
