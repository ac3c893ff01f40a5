// Each request joins the line of the replica where it adds the least delay. It is held there only
// while the engine would make it wait anyway, which lets the line be ordered, and lets a replica
// that has run dry take from another's.
#include <cassert>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "policies/llm/engine_view.hpp"
#include "policies/llm/llm_router.hpp"
#include "policies/llm/prompt_line.hpp"

namespace berth {
namespace {

struct Lane {
    EngineView engine;
    PromptLine line;
    std::size_t most_open = SIZE_MAX;
    std::size_t last_chosen = 0;  ///< By the router's count of its choices.

    [[nodiscard]] std::size_t slots() const {
        return std::min(most_open, engine.slots().value_or(SIZE_MAX));
    }

    [[nodiscard]] bool has_room() const { return engine.open() < most_open && !engine.is_full(); }

    /// From the back of the line, for the prompts ahead or for a slot.
    [[nodiscard]] Seconds wait(Seconds per_token, Time now) const {
        const Seconds for_prompts = engine.prompt_wait(per_token, now) + per_token * line.tokens();
        const std::size_t ahead = engine.open() + line.size();
        if (ahead < slots()) return for_prompts;
        return std::max(for_prompts,
                        static_cast<double>(ahead + 1 - slots()) * engine.turnover(slots()));
    }
};

struct Routed {
    enum class Stage : std::uint8_t { unplaced, held, open };

    LlmRequest request;
    Stage stage = Stage::unplaced;

    // Once it is placed.
    ReplicaId replica{};
    PrefixMatch match;
};

class LeastDelayRouter final : public LlmRouter {
public:
    explicit LeastDelayRouter(RequestOrder order) : order_(order) {}

    void add_replica(ReplicaId id, std::optional<EngineSpeeds> speeds, Time /*now*/) override {
        lanes_.emplace(id, Lane{.engine = EngineView(speeds),
                                .line = PromptLine(order_),
                                .last_chosen = choices_});
    }

    void limit(ReplicaId id, std::size_t most_open) override {
        Lane& lane = lanes_.at(id);
        lane.most_open = most_open;
        while (most_open == 0 && !lane.line.empty()) {
            Routed& routed = requests_.at(lane.line.oldest());
            lane.line.erase(routed.request.id);
            routed.stage = Routed::Stage::unplaced;
            unplaced_.emplace(routed.request.arrival, routed.request.id);
        }
    }

    void remove_replica(ReplicaId id) override {
        assert(lanes_.at(id).engine.open() == 0);
        limit(id, 0);
        lanes_.erase(id);
    }

    void submit(LlmRequest request, Time /*now*/) override {
        const RequestId id = request.id;
        unplaced_.emplace(request.arrival, id);
        requests_.emplace(id, Routed{.request = std::move(request)});
        ++waiting_;
    }

    std::vector<Sending> dispatch(Time now) override {
        std::vector<Sending> sendings;
        if (waiting_ == 0) return sendings;
        for (Lane& lane : lanes_ | std::views::values) send_from(lane, now, sendings);
        while (!unplaced_.empty()) {
            Routed& routed = requests_.at(unplaced_.begin()->second);
            const auto best = best_for(routed.request, now);
            if (!best) break;
            unplaced_.erase(unplaced_.begin());
            join_line(routed, *best);
            send_from(lanes_.at(*best), now, sendings);
        }
        for (auto& [id, lane] : lanes_) {
            while (waiting_ > 0 && lane.has_room() && take_over(id, now)) {
                send_from(lane, now, sendings);
            }
        }
        return sendings;
    }

    void on_first_token(RequestId id, Time now) override {
        lane_of(requests_.at(id)).engine.on_first_token(id, now);
    }

    void on_answer(RequestId id, const TokenUsage& usage, Time now) override {
        lane_of(requests_.at(id)).engine.on_end(id, usage, now);
        output_.add(usage.output_tokens());
        requests_.erase(id);
    }

    void withdraw(RequestId id, Time now) override {
        const auto found = requests_.find(id);
        if (found == requests_.end()) return;
        if (const Routed& routed = found->second; routed.stage == Routed::Stage::open) {
            lane_of(routed).engine.on_end(id, std::nullopt, now);
        } else {
            if (routed.stage == Routed::Stage::held) lane_of(routed).line.erase(id);
            unplaced_.erase({routed.request.arrival, id});
            --waiting_;
        }
        requests_.erase(found);
    }

    [[nodiscard]] Seconds backlog(Time now) const override {
        Seconds least = never;
        for (const Lane& lane : lanes_ | std::views::values) {
            if (lane.most_open == 0) continue;
            if (lane.has_room()) return 0;
            // An engine may work on prompts side by side.
            const TimeFit& fit = lane.engine.fit();
            const Seconds per_token =
                std::min(fit.each(Term::own_token), fit.each(Term::token_ahead));
            least = std::min(least, lane.wait(per_token, now));
        }
        if (least < never) return least;
        return unplaced_.empty() ? 0 : now - unplaced_.begin()->first;
    }

    [[nodiscard]] std::size_t room() const override {
        return lanes_.size() - std::min(lanes_.size(), waiting_);
    }

    [[nodiscard]] std::size_t waiting() const override { return waiting_; }

    [[nodiscard]] std::optional<EngineSpeeds> speeds(ReplicaId id) const override {
        return lanes_.at(id).engine.speeds();
    }

private:
    Lane& lane_of(const Routed& routed) { return lanes_.at(routed.replica); }

    void join_line(Routed& routed, ReplicaId replica) {
        Lane& lane = lanes_.at(replica);
        routed.stage = Routed::Stage::held;
        routed.replica = replica;
        routed.match = lane.engine.expect(routed.request.prompt);
        lane.line.add(routed.request.id, routed.request.arrival, routed.match.uncached());
        lane.last_chosen = ++choices_;
    }

    void send_from(Lane& lane, Time now, std::vector<Sending>& sendings) {
        while (!lane.line.empty() && lane.has_room()) {
            Routed& routed = requests_.at(lane.line.take(now));
            lane.engine.on_sent(routed.request, routed.match, now);
            routed.stage = Routed::Stage::open;
            --waiting_;
            sendings.push_back({routed.request.id, routed.replica});
        }
    }

    /// A replica of which nothing is known is taken to be like the quickest, so that it is tried.
    [[nodiscard]] const TimeFit& fit_for(const Lane& lane) const {
        const EngineView* like = &lane.engine;
        if (like->is_known()) return like->fit();
        for (const Lane& other : lanes_ | std::views::values) {
            if (other.engine.is_known() &&
                (!like->is_known() ||
                 other.engine.fit().each(Term::own_token) < like->fit().each(Term::own_token))) {
                like = &other.engine;
            }
        }
        return like->fit();
    }

    /// The request's wait at the back of the line, its own prompt, and what that costs the others.
    [[nodiscard]] Seconds delay_on(const Lane& lane, const LlmRequest& request,
                                   const PrefixMatch& match, Time now) const {
        // A stream's user minds the first token more than the pace of the rest.
        constexpr double weight_of_stall = 0.3;
        const double weight_of_decoding = request.is_streamed ? 0.1 : 1;

        const TimeFit& fit = fit_for(lane);
        const auto others = static_cast<double>(lane.engine.open() + lane.line.size());
        const double active = std::min(others, static_cast<double>(lane.slots()));
        const Seconds prompt = fit.each(Term::own_token) * match.uncached();
        // The other sequences slow this one, and it slows them as much.
        const Seconds decoding =
            output_.value() * (fit.each(Term::step) + 2 * active * fit.each(Term::sequence));
        return lane.wait(fit.each(Term::own_token), now) + fit.each(Term::call) +
               prompt * (lane.engine.prefixes().eviction_factor() + weight_of_stall * others) +
               weight_of_decoding * decoding;
    }

    [[nodiscard]] Seconds delay_on(const Lane& lane, const LlmRequest& request, Time now) const {
        return delay_on(lane, request, lane.engine.prefixes().match(request.prompt), now);
    }

    /// An idle replica looks better the longer it is passed over, or one slow answer, as in a
    /// warm-up, would condemn it for good.
    [[nodiscard]] double benefit_of_doubt(const Lane& lane) const {
        if (lane.engine.open() > 0) return 1;
        const auto evidence = static_cast<double>(std::min<std::size_t>(lane.engine.answers(), 20));
        return 1 + static_cast<double>(choices_ - lane.last_chosen) / (20 * (1 + evidence));
    }

    [[nodiscard]] std::optional<ReplicaId> best_for(const LlmRequest& request, Time now) const {
        std::optional<ReplicaId> best;
        std::tuple<bool, Seconds, std::size_t> least;
        for (const auto& [id, lane] : lanes_) {
            if (lane.most_open == 0) continue;
            const std::tuple rank(id == request.failed_on,
                                  delay_on(lane, request, now) / benefit_of_doubt(lane),
                                  lane.engine.open());
            if (!best || rank < least) std::tie(best, least) = std::tie(id, rank);
        }
        return best;
    }

    /// Moves to this replica the request that gains most, of those at either end of a line.
    bool take_over(ReplicaId id, Time now) {
        const Lane& taker = lanes_.at(id);
        Routed* best = nullptr;
        Seconds most_gain = 0;
        for (const Lane& lane : lanes_ | std::views::values) {
            if (lane.line.empty()) continue;
            for (const RequestId end : {lane.line.oldest(), lane.line.newest()}) {
                Routed& routed = requests_.at(end);
                const LlmRequest& request = routed.request;
                if (request.failed_on == id) continue;
                const Seconds gain =
                    delay_on(lane, request, routed.match, now) - delay_on(taker, request, now);
                if (gain > most_gain) std::tie(best, most_gain) = std::pair(&routed, gain);
            }
        }
        if (best == nullptr) return false;
        lane_of(*best).line.erase(best->request.id);
        join_line(*best, id);
        return true;
    }

    RequestOrder order_;
    RecentMean output_{EngineSpeeds::guessed_output_tokens};
    std::map<ReplicaId, Lane> lanes_;
    std::unordered_map<RequestId, Routed> requests_;
    std::set<std::pair<Time, RequestId>> unplaced_;  ///< By arrival.
    std::size_t waiting_ = 0;
    std::size_t choices_ = 0;
};

}  // namespace

std::unique_ptr<LlmRouter> least_delay_router(RequestOrder order) {
    return std::make_unique<LeastDelayRouter>(order);
}

}  // namespace berth
