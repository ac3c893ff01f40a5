// Each replica takes the next run of requests that share a prefix, and is sent as many at once as
// keep it full. At the end, replicas that have run dry take over what the others have not started.
#include <cassert>
#include <deque>
#include <map>
#include <ranges>

#include "policies/llm/engine_view.hpp"
#include "policies/llm/llm_router.hpp"

namespace berth {
namespace {

struct Feed {
    EngineView engine;
    std::size_t most_open = SIZE_MAX;
    std::deque<RequestId> run;
    std::vector<RequestId> sent;  ///< Those that are open, the oldest first.

    /// How many requests to keep open. It triples with each round of answers until the engine is
    /// seen to be full, and then leaves enough waiting inside to show if it was not.
    [[nodiscard]] std::size_t window() const {
        constexpr std::size_t first = 16;
        constexpr std::size_t widest = 1024;
        const std::size_t full = engine.full_at().value_or(widest);
        return std::min({most_open, first + 2 * engine.answers(), full + full / 4 + 2});
    }
};

struct BatchItem {
    LlmRequest request;
    std::optional<ReplicaId> replica;  ///< Once it is open.
};

double shared_tokens(const Prompt& one, const Prompt& other) {
    const auto blocks = std::ranges::mismatch(one.blocks, other.blocks).in1 - one.blocks.begin();
    return std::min(static_cast<double>(blocks) * one.tokens_per_block, one.tokens);
}

class BatchRouter final : public LlmRouter {
public:
    void add_replica(ReplicaId id, std::optional<EngineSpeeds> speeds, Time /*now*/) override {
        feeds_.emplace(id, Feed{.engine = EngineView(speeds)});
    }

    void limit(ReplicaId id, std::size_t most_open) override {
        Feed& feed = feeds_.at(id);
        feed.most_open = most_open;
        if (most_open > 0) return;
        unclaimed_.insert(unclaimed_.begin(), feed.run.begin(), feed.run.end());
        feed.run.clear();
    }

    void remove_replica(ReplicaId id) override {
        assert(feeds_.at(id).sent.empty());
        limit(id, 0);
        feeds_.erase(id);
    }

    void submit(LlmRequest request, Time /*now*/) override {
        const RequestId id = request.id;
        items_.emplace(id, BatchItem{.request = std::move(request)});
        unclaimed_.push_back(id);
        ++waiting_;
    }

    std::vector<Sending> dispatch(Time now) override {
        std::vector<Sending> sendings;
        // One at a time to the emptiest, so that a small batch is spread too.
        std::vector<ReplicaId> hungry;
        for (const auto& [id, feed] : feeds_) {
            if (feed.sent.size() < feed.window()) hungry.push_back(id);
        }
        while (!hungry.empty()) {
            const auto id = std::ranges::min_element(
                hungry, {}, [&](ReplicaId replica) { return feeds_.at(replica).sent.size(); });
            Feed& feed = feeds_.at(*id);
            const auto next = next_for(*id);
            if (next) sendings.push_back(send(*next, *id, now));
            if (!next || feed.sent.size() >= feed.window()) hungry.erase(id);
        }
        return sendings;
    }

    void on_first_token(RequestId id, Time now) override {
        feeds_.at(items_.at(id).replica.value()).engine.on_first_token(id, now);
    }

    void on_answer(RequestId id, const TokenUsage& usage, Time now) override {
        close(items_.at(id), usage, now);
        items_.erase(id);
    }

    void withdraw(RequestId id, Time now) override {
        const auto found = items_.find(id);
        if (found == items_.end()) return;
        if (found->second.replica) {
            close(found->second, std::nullopt, now);
        } else {
            std::erase(unclaimed_, id);
            for (Feed& feed : feeds_ | std::views::values) std::erase(feed.run, id);
            --waiting_;
        }
        items_.erase(found);
    }

    [[nodiscard]] Seconds backlog(Time /*now*/) const override {
        double rate = 0;
        for (const Feed& feed : feeds_ | std::views::values) {
            if (feed.sent.size() < feed.window()) return 0;
            if (feed.most_open > 0) rate += 1 / feed.engine.turnover(feed.window());
        }
        return rate > 0 ? static_cast<double>(waiting_) / rate : 0;
    }

    [[nodiscard]] std::size_t room() const override {
        // Enough to see where a run ends, and to refill every engine.
        std::size_t wanted = 256;
        for (const Feed& feed : feeds_ | std::views::values) wanted += 2 * feed.window();
        return wanted - std::min(wanted, items_.size());
    }

    [[nodiscard]] std::size_t waiting() const override { return waiting_; }

    [[nodiscard]] std::optional<EngineSpeeds> speeds(ReplicaId id) const override {
        return feeds_.at(id).engine.speeds();
    }

private:
    [[nodiscard]] const Prompt& prompt_of(RequestId id) const {
        return items_.at(id).request.prompt;
    }

    std::optional<RequestId> next_for(ReplicaId id) {
        Feed& feed = feeds_.at(id);
        if (feed.run.empty()) claim_run(feed);
        if (feed.run.empty()) split_longest_run(feed);
        if (feed.run.empty()) return std::nullopt;
        const RequestId next = feed.run.front();
        feed.run.pop_front();
        --waiting_;
        return next;
    }

    /// A run goes on while its requests share more than the replica holds already, so a prefix
    /// that every replica has binds nothing together.
    void claim_run(Feed& feed) {
        if (unclaimed_.empty()) return;
        const double held = feed.engine.match(prompt_of(unclaimed_.front())).sent;
        do {
            feed.run.push_back(unclaimed_.front());
            unclaimed_.pop_front();
        } while (!unclaimed_.empty() &&
                 shared_tokens(prompt_of(feed.run.back()), prompt_of(unclaimed_.front())) > held);
    }

    void split_longest_run(Feed& taker) {
        auto& run = std::ranges::max_element(feeds_, {}, [](const auto& entry) {
                        return entry.second.run.size();
                    })->second.run;
        if (run.empty()) return;
        const auto half = run.begin() + std::ssize(run) / 2;
        taker.run.assign(half, run.end());
        run.erase(half, run.end());
    }

    Sending send(RequestId id, ReplicaId replica, Time now) {
        BatchItem& item = items_.at(id);
        Feed& feed = feeds_.at(replica);
        const PrefixMatch match = feed.engine.match(item.request.prompt);
        feed.engine.expect(item.request.prompt, match);
        feed.engine.on_sent(item.request, match, now);
        feed.sent.push_back(id);
        item.replica = replica;
        return {id, replica};
    }

    void close(const BatchItem& item, const std::optional<TokenUsage>& usage, Time now) {
        Feed& feed = feeds_.at(item.replica.value());
        feed.engine.on_end(item.request.id, usage, now);
        std::erase(feed.sent, item.request.id);
    }

    std::map<ReplicaId, Feed> feeds_;
    std::unordered_map<RequestId, BatchItem> items_;
    std::deque<RequestId> unclaimed_;
    std::size_t waiting_ = 0;
};

}  // namespace

std::unique_ptr<LlmRouter> batch_router() {
    return std::make_unique<BatchRouter>();
}

}  // namespace berth
