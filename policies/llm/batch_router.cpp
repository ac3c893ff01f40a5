// Each replica takes runs of requests that share a prefix, and is sent as many at once as keep it
// full. At the end, replicas that have run dry take over what the others would finish later.
#include <cassert>
#include <cmath>
#include <map>
#include <ranges>

#include "policies/llm/engine_view.hpp"
#include "policies/llm/llm_router.hpp"
#include "policies/llm/prefix_runs.hpp"

namespace berth {
namespace {

constexpr std::size_t first_window = 32;
constexpr std::size_t widest_window = 1024;
constexpr int most_moves = 2;

struct BatchItem {
    LlmRequest request;

    // Once it is open.
    bool is_open = false;
    ReplicaId replica{};
    Time sent_at = 0;
    double uncached = 0;
    int moves = 0;
};

struct Feed {
    /// The rest of a run that has been begun.
    struct Begun {
        PrefixRun run;
        std::size_t due = 0;  ///< By `sendings`.
    };

    EngineView engine;
    std::size_t most_open = SIZE_MAX;
    std::size_t window = first_window;  ///< How many requests to keep open.
    std::deque<Begun> begun;
    std::vector<RequestId> open;  ///< The oldest first.
    std::size_t sendings = 0;

    Interval busy{never, never};  ///< From its first request to its latest answer.
    Seconds work_done = 0;        ///< As the default engine would count it.

    [[nodiscard]] std::size_t wanted() const { return std::min(most_open, window); }
    [[nodiscard]] bool is_hungry() const { return open.size() < wanted(); }
    [[nodiscard]] std::size_t slots() const {
        return std::min(wanted(), engine.slots().value_or(SIZE_MAX));
    }

    /// Its speed beside that of the default engine, or 0 until that is known.
    [[nodiscard]] double pace() const {
        const bool is_known = engine.answers() >= first_window / 2 && busy.length() > 0;
        return is_known ? work_done / busy.length() : 0;
    }

    /// The window grows fourfold with each round of answers until the engine is seen to be full.
    /// It then leaves enough waiting inside to show if that was wrong.
    void widen() {
        const auto full = engine.slots();
        window = std::min({window + 3, widest_window,
                           full ? *full + *full / 2 + engine.spares(*full) : SIZE_MAX});
    }

    /// Prompts that start in one step cannot share a prefix, so an engine that starts several at
    /// once is sent other runs in between.
    RequestId next_of(PrefixRun run) {
        const RequestId next = run.requests.front();
        run.requests.pop_front();
        const std::size_t gap = std::min<std::size_t>(slots() / 2, 4);
        if (!run.requests.empty()) begun.push_back({std::move(run), sendings + gap});
        return next;
    }

    RequestId resume_run() {
        PrefixRun run = std::move(begun.front().run);
        begun.pop_front();
        return next_of(std::move(run));
    }
};

class BatchRouter final : public LlmRouter {
public:
    void add_replica(ReplicaId id, std::optional<EngineSpeeds> speeds, Time /*now*/) override {
        feeds_.emplace(id, Feed{.engine = EngineView(speeds)});
    }

    void limit(ReplicaId id, std::size_t most_open) override {
        Feed& feed = feeds_.at(id);
        feed.most_open = most_open;
        if (most_open > 0) return;
        for (Feed::Begun& begun : feed.begun) unclaimed_.put_back(std::move(begun.run));
        feed.begun.clear();
    }

    void remove_replica(ReplicaId id) override {
        assert(feeds_.at(id).open.empty());
        limit(id, 0);
        feeds_.erase(id);
    }

    void submit(LlmRequest request, Time /*now*/) override {
        const RequestId id = request.id;
        unclaimed_.add(request);
        items_.emplace(id, BatchItem{.request = std::move(request)});
        ++waiting_;
    }

    std::vector<Sending> dispatch(Time now) override {
        std::vector<Sending> sendings;
        std::vector<ReplicaId> hungry;
        for (const auto& [id, feed] : feeds_) {
            if (feed.is_hungry()) hungry.push_back(id);
        }
        // One at a time to the emptiest, so that a small batch is spread too.
        while (!hungry.empty()) {
            const auto id = std::ranges::min_element(
                hungry, {}, [&](ReplicaId replica) { return feeds_.at(replica).open.size(); });
            const auto next = waiting_ > 0 ? next_waiting(*id) : straggler_for(*id, now);
            if (next) sendings.push_back(send(items_.at(*next), *id, now));
            if (!next || !feeds_.at(*id).is_hungry()) hungry.erase(id);
        }
        return sendings;
    }

    void on_first_token(RequestId id, Time now) override {
        feed_of(items_.at(id)).engine.on_first_token(id, now);
    }

    void on_answer(RequestId id, const TokenUsage& usage, Time now) override {
        const BatchItem& item = items_.at(id);
        close(item, usage, now);
        Feed& feed = feed_of(item);
        feed.widen();
        feed.busy.end = now;
        feed.work_done += EngineSpeeds{}.work(item.uncached, usage.output_tokens());
        items_.erase(id);
    }

    void withdraw(RequestId id, Time now) override {
        const auto found = items_.find(id);
        if (found == items_.end()) return;
        if (found->second.is_open) {
            close(found->second, std::nullopt, now);
        } else {
            erase_waiting(id);
        }
        items_.erase(found);
    }

    [[nodiscard]] Seconds backlog(Time /*now*/) const override {
        double rate = 0;
        for (const Feed& feed : feeds_ | std::views::values) {
            if (feed.is_hungry()) return 0;
            if (feed.most_open > 0) rate += 1 / feed.engine.turnover(feed.slots());
        }
        return rate > 0 ? static_cast<double>(waiting_) / rate : 0;
    }

    [[nodiscard]] std::size_t room() const override {
        // Enough to see where a run ends, and to refill every engine.
        std::size_t wanted = 512;
        for (const Feed& feed : feeds_ | std::views::values) wanted += 2 * feed.wanted();
        return wanted - std::min(wanted, items_.size());
    }

    [[nodiscard]] std::size_t waiting() const override { return waiting_; }

    [[nodiscard]] std::optional<EngineSpeeds> speeds(ReplicaId id) const override {
        return feeds_.at(id).engine.speeds();
    }

private:
    Feed& feed_of(const BatchItem& item) { return feeds_.at(item.replica); }

    std::optional<RequestId> next_waiting(ReplicaId id) {
        Feed& feed = feeds_.at(id);
        if (!feed.begun.empty() && feed.begun.front().due <= feed.sendings) {
            return feed.resume_run();
        }
        const bool has_peer = std::ranges::any_of(feeds_, [&](const auto& other) {
            return other.first != id && other.second.most_open > 0;
        });
        if (auto run =
                unclaimed_.take(taste_of(feed), has_peer ? std::optional(id) : std::nullopt)) {
            return feed.next_of(std::move(*run));
        }
        if (!feed.begun.empty()) return feed.resume_run();
        // A prefix is worth computing again only to fill a slot.
        if (feed.open.size() > feed.slots()) return std::nullopt;
        if (auto run = half_of_longest_run()) return feed.next_of(std::move(*run));
        return std::nullopt;
    }

    /// Devices differ more in arithmetic, which sets the pace of prompts, than in bandwidth, which
    /// sets that of decoding. So the quicker replicas gain most from the long prompts.
    [[nodiscard]] RunTaste taste_of(const Feed& feed) const {
        constexpr double noise = 0.12;
        if (feed.pace() == 0) return RunTaste::any;
        double paces = 0;
        double known = 0;
        for (const Feed& other : feeds_ | std::views::values) {
            paces += other.pace();
            known += other.pace() > 0 ? 1 : 0;
        }
        const double advantage = feed.pace() * known / paces;
        if (std::abs(advantage - 1) < noise) return RunTaste::any;
        return advantage > 1 ? RunTaste::long_prompts : RunTaste::short_prompts;
    }

    std::optional<PrefixRun> half_of_longest_run() {
        Feed* owner = nullptr;
        std::deque<Feed::Begun>::iterator longest;
        for (Feed& feed : feeds_ | std::views::values) {
            for (auto begun = feed.begun.begin(); begun != feed.begun.end(); ++begun) {
                if (owner == nullptr || begun->run.requests.size() > longest->run.requests.size()) {
                    owner = &feed;
                    longest = begun;
                }
            }
        }
        if (owner == nullptr) return std::nullopt;
        auto& requests = longest->run.requests;
        const auto middle = requests.begin() + std::ssize(requests) / 2;
        PrefixRun half{.requests = {middle, requests.end()}};
        requests.erase(middle, requests.end());
        if (requests.empty()) owner->begun.erase(longest);
        return half;
    }

    /// The newest request of another replica, if starting it afresh here gains time.
    [[nodiscard]] std::optional<RequestId> straggler_for(ReplicaId id, Time now) const {
        const Feed& taker = feeds_.at(id);
        if (taker.engine.answers() == 0 && !taker.open.empty()) return std::nullopt;
        if (taker.open.size() >= taker.slots()) return std::nullopt;
        std::optional<RequestId> best;
        Seconds most_gain = 0;
        for (const auto& [other, feed] : feeds_) {
            if (other == id || feed.open.empty()) continue;
            const BatchItem& item = items_.at(feed.open.back());
            if (item.moves >= most_moves || item.request.failed_on == id || item.sent_at == now) {
                continue;
            }
            const Seconds gain = gain_of_moving(feed, taker, now - item.sent_at);
            if (gain > most_gain) std::tie(best, most_gain) = std::pair(item.request.id, gain);
        }
        return best;
    }

    [[nodiscard]] static Seconds gain_of_moving(const Feed& from, const Feed& to,
                                                Seconds open_for) {
        const std::size_t active = std::min(from.open.size(), from.slots());
        const Seconds wait =
            static_cast<double>(from.open.size() - active) * from.engine.turnover(active);
        if (to.engine.answers() == 0) return wait;
        const Seconds there = to.engine.latency(to.open.size() + 1);
        // Of a replica that has not answered, all that is known is how long it has been at it.
        const Seconds here = from.engine.answers() == 0 ? open_for : from.engine.latency(active);
        // One that has started may be a long one that is nearly done.
        return wait > 0 ? wait + here - there : here - 4 * there;
    }

    Sending send(BatchItem& item, ReplicaId replica, Time now) {
        if (item.is_open) {
            close(item, std::nullopt, now);
            ++item.moves;
        } else {
            --waiting_;
        }
        Feed& feed = feeds_.at(replica);
        const PrefixMatch match = feed.engine.expect(item.request.prompt);
        feed.engine.on_sent(item.request, match, now);
        feed.open.push_back(item.request.id);
        ++feed.sendings;
        item.is_open = true;
        item.replica = replica;
        item.sent_at = now;
        item.uncached = match.uncached();
        feed.busy.start = std::min(feed.busy.start, now);
        return {item.request.id, replica};
    }

    void close(const BatchItem& item, const std::optional<TokenUsage>& usage, Time now) {
        Feed& feed = feed_of(item);
        feed.engine.on_end(item.request.id, usage, now);
        std::erase(feed.open, item.request.id);
    }

    void erase_waiting(RequestId id) {
        unclaimed_.erase(id);
        for (Feed& feed : feeds_ | std::views::values) {
            for (Feed::Begun& begun : feed.begun) std::erase(begun.run.requests, id);
            std::erase_if(feed.begun, [](const auto& begun) { return begun.run.requests.empty(); });
        }
        --waiting_;
    }

    std::map<ReplicaId, Feed> feeds_;
    std::unordered_map<RequestId, BatchItem> items_;
    PrefixRuns unclaimed_;
    std::size_t waiting_ = 0;
};

}  // namespace

std::unique_ptr<LlmRouter> batch_router() {
    return std::make_unique<BatchRouter>();
}

}  // namespace berth
