#include "policies/simulation/rival_routers.hpp"

#include "policies/core/ids.hpp"
#include "policies/core/random.hpp"

namespace berth {
namespace {

class RivalRouter final : public LlmRouter {
public:
    RivalRouter(RivalRule rule, std::span<const EngineModel> pool,
                std::span<const TracedRequest> trace, std::uint64_t seed)
        : rule_(rule), requests_(trace.size()), random_(seed) {
        for (const EngineModel& model : pool) {
            const std::size_t blocks = model.cache_blocks(trace.front().prompt.tokens_per_block);
            workers_.push_back({BlockCache(rule == RivalRule::cache_aware ? SIZE_MAX : blocks)});
            window_ += static_cast<std::size_t>(model.speeds.most_active);
        }
        if (rule == RivalRule::equal_parts) window_ = requests_;
    }

    // The pool is fixed.
    void add_replica(ReplicaId /*id*/, std::optional<EngineSpeeds> /*speeds*/,
                     Time /*now*/) override {}
    void limit(ReplicaId /*id*/, std::size_t /*most_open*/) override {}
    void remove_replica(ReplicaId /*id*/) override {}

    void submit(LlmRequest request, Time /*now*/) override {
        const std::size_t chosen = choose(request);
        Worker& worker = workers_[chosen];
        const std::size_t blocks = request.prompt.blocks.size();
        const Load load{chosen, blocks - worker.record.held(request.prompt), blocks};
        worker.record.add(request.prompt);
        ++worker.open;
        worker.prompt_blocks += load.prompt_blocks;
        worker.active_blocks += load.active_blocks;
        loads_[request.id] = load;
        sendings_.push_back({request.id, id_at<ReplicaId>(chosen)});
    }

    std::vector<Sending> dispatch(Time /*now*/) override { return std::exchange(sendings_, {}); }

    void on_first_token(RequestId id, Time /*now*/) override {
        Load& load = loads_.at(id);
        workers_[load.worker].prompt_blocks -= std::exchange(load.prompt_blocks, 0);
    }

    void on_answer(RequestId id, const TokenUsage& /*usage*/, Time now) override {
        withdraw(id, now);
    }

    void withdraw(RequestId id, Time now) override {
        on_first_token(id, now);
        const Load load = loads_.extract(id).mapped();
        --workers_[load.worker].open;
        workers_[load.worker].active_blocks -= load.active_blocks;
    }

    [[nodiscard]] Seconds backlog(Time /*now*/) const override { return 0; }
    [[nodiscard]] std::size_t room() const override {
        return window_ - std::min(window_, loads_.size());
    }
    [[nodiscard]] std::size_t waiting() const override { return sendings_.size(); }
    [[nodiscard]] std::optional<EngineSpeeds> speeds(ReplicaId /*id*/) const override { return {}; }

private:
    struct Worker {
        BlockCache record;
        std::size_t open = 0;
        std::size_t prompt_blocks = 0;  ///< Uncached, and before their first tokens.
        std::size_t active_blocks = 0;
    };
    struct Load {
        std::size_t worker = 0;
        std::size_t prompt_blocks = 0;
        std::size_t active_blocks = 0;
    };

    std::size_t choose(const LlmRequest& request) {
        switch (rule_) {
            case RivalRule::round_robin: return index_of(request.id) % workers_.size();
            case RivalRule::equal_parts: return index_of(request.id) * workers_.size() / requests_;
            case RivalRule::cache_aware: return by_cache(request.prompt);
            case RivalRule::dynamo: return by_blocks(request.prompt, 1);
            case RivalRule::dynamo_4: return by_blocks(request.prompt, 4);
            case RivalRule::fewest_open: break;
        }
        return by_open();
    }

    std::size_t by_open() {
        return cheapest([](const Worker& worker) { return worker.open; });
    }

    std::size_t by_cache(const Prompt& prompt) {
        const auto [least, most] = std::ranges::minmax_element(workers_, {}, &Worker::open);
        if (most->open > least->open + 64 && 2 * most->open > 3 * least->open) return by_open();
        const std::size_t best = cheapest([&](const Worker& worker) {
            return std::pair(prompt.blocks.size() - worker.record.held(prompt), worker.open);
        });
        const auto held = static_cast<double>(workers_[best].record.held(prompt));
        return held * prompt.tokens_per_block > 0.3 * prompt.tokens ? best : by_open();
    }

    std::size_t by_blocks(const Prompt& prompt, std::size_t weight) {
        return cheapest([&](const Worker& worker) {
            const std::size_t uncached = prompt.blocks.size() - worker.record.held(prompt);
            return weight * (worker.prompt_blocks + uncached) + worker.active_blocks;
        });
    }

    std::size_t cheapest(const auto& cost_of) {
        std::vector<std::size_t> best;
        auto least = cost_of(workers_.front());
        for (std::size_t i = 0; i < workers_.size(); ++i) {
            const auto cost = cost_of(workers_[i]);
            if (cost < least) best.clear();
            least = std::min(least, cost);
            if (cost == least) best.push_back(i);
        }
        return best[random_.below(best.size())];
    }

    RivalRule rule_;
    std::size_t requests_;
    Random random_;
    std::size_t window_ = 0;
    std::vector<Worker> workers_;
    std::unordered_map<RequestId, Load> loads_;
    std::vector<Sending> sendings_;
};

}  // namespace

std::unique_ptr<LlmRouter> rival_router(RivalRule rule, std::span<const EngineModel> pool,
                                        std::span<const TracedRequest> trace, std::uint64_t seed) {
    return std::make_unique<RivalRouter>(rule, pool, trace, seed);
}

}  // namespace berth
