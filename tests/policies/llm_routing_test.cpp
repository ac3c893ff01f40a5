// The routers of a language model's requests, driven by hand and over simulated engines.
#include <map>
#include <numeric>
#include <set>

#include <gmock/gmock.h>

#include "policies/core/ids.hpp"
#include "policies/core/random.hpp"
#include "policies/core/statistics.hpp"
#include "policies/llm/batch_order.hpp"
#include "policies/llm/prefix_record.hpp"
#include "policies/llm/prompt_line.hpp"
#include "policies/llm/time_fit.hpp"
#include "policies/simulation/llm_simulator.hpp"
#include "policies/simulation/rival_routers.hpp"

namespace berth::llm_routing_test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr EngineSpeeds cpu_speeds{0.14, 0.02, 5e-3};
constexpr ReplicaId first{0};
constexpr ReplicaId second{1};

/// Blocks of 64 tokens: those of a group, and then those of a request.
Prompt prompt_of(std::size_t group, std::size_t shared, std::size_t request, std::size_t own) {
    Prompt prompt{.tokens = 64 * static_cast<double>(shared + own), .tokens_per_block = 64};
    for (std::size_t i = 0; i < shared; ++i) prompt.blocks.push_back(1000 * group + i);
    for (std::size_t i = 0; i < own; ++i) prompt.blocks.push_back(((request + 1) << 32U) + i);
    return prompt;
}

LlmRequest stream(std::size_t id, Time arrival) {
    return {id_at<RequestId>(id), prompt_of(0, 0, id, 4), arrival, true};
}

EngineModel engine(EngineSpeeds speeds, double slots, double slowdown = 1) {
    return {{slowdown * speeds.step, slowdown * speeds.per_sequence,
             slowdown * speeds.per_prompt_token, slots}};
}

struct Chats {
    std::size_t requests = 600;
    std::size_t groups = 1;
    std::size_t shared_blocks = 0;
    bool is_varied = true;
    std::int64_t output = 40;

    [[nodiscard]] std::vector<TracedRequest> at(double load,
                                                std::span<const EngineModel> pool) const {
        Random random(1);
        std::vector<TracedRequest> trace;
        for (Time now = 0; trace.size() < requests; now += random.exponential(1)) {
            const std::size_t group = random.below(groups);
            const std::size_t own = is_varied ? 1 + random.below(5) : 3;
            const double share = is_varied ? 2 * random.fraction() : 1;
            trace.push_back({now, prompt_of(group, shared_blocks, trace.size(), own),
                             std::llround(std::ceil(share * static_cast<double>(output)))});
        }
        const double stretch = load_of(trace, pool) / load;
        for (TracedRequest& request : trace) request.arrival *= stretch;
        return trace;
    }
};

LlmOutcome batch_of(const Chats& chats, std::span<const EngineModel> pool) {
    return simulate_llm(*batch_router(), pool, in_batch_order(chats.at(1, pool)), Feeding::batch);
}

TEST(SimulatedEngine, TakesTheTimesOfItsSteps) {
    const std::array pool{EngineModel{{1, 0.1, 0.01, 1}, 1e6, 100}};
    const std::vector<TracedRequest> trace{{0, prompt_of(0, 2, 0, 0), 3},
                                           {0, prompt_of(0, 2, 1, 1), 1}};

    const LlmOutcome outcome = simulate_llm(*rival_router(RivalRule::round_robin, pool, trace, 0),
                                            pool, trace, Feeding::streamed);

    // 128 tokens take two steps. The second request waits for the slot, and finds them cached.
    EXPECT_NEAR(outcome.to_first_token[0], 2 + 1.28, 1e-9);
    EXPECT_NEAR(outcome.to_answer[0], 3.28 + 2 * 1.1, 1e-9);
    EXPECT_NEAR(outcome.to_first_token[1], 5.48 + 1 + 0.64, 1e-9);
    EXPECT_EQ(outcome.cached_tokens, 128);
}

TEST(BlockCache, DropsTheEndOfTheOldestPromptFirst) {
    BlockCache cache(5);

    cache.add(prompt_of(1, 4, 0, 0));
    cache.add(prompt_of(2, 3, 0, 0));

    EXPECT_EQ(cache.held(prompt_of(1, 4, 0, 0)), 2);
    EXPECT_EQ(cache.held(prompt_of(2, 3, 0, 0)), 3);
}

TEST(TimeFit, NeedsOnlyTwoObservationsHoweverWrongItsGuess) {
    for (const double factor : {0.01, 1.0, 300.0}) {
        TimeFit fit(Terms{{0.01, 0.03, 3e-4, 1e-4, 1e-4, 1e-4}});

        fit.add({{0, 100, 0, 0, 0, 0}}, 100 * 0.05 * factor, 0);
        fit.add({{0, 1, 0, 4000, 0, 0}}, (0.05 + 4000 * 2e-4) * factor, 0);

        EXPECT_NEAR(fit.each(Term::step) / factor, 0.05, 0.001);
        EXPECT_NEAR(fit.each(Term::own_token) / factor, 2e-4, 4e-6);
    }
}

TEST(PrefixRecord, LearnsAtWhatAgeTheCacheDropsAPrefix) {
    PrefixRecord record;
    BlockCache cache(100);
    Random random(1);
    const auto send = [&](std::size_t group) {
        const Prompt prompt = prompt_of(group, 10, 0, 0);
        record.learn(record.add(prompt), 64 * static_cast<double>(cache.held(prompt)));
        cache.add(prompt);
    };

    for (int i = 0; i < 300; ++i) send(random.below(30));
    for (std::size_t group = 100; group < 120; ++group) send(group);

    EXPECT_GT(record.match(prompt_of(115, 10, 0, 2)).likely, 600);
    EXPECT_LT(record.match(prompt_of(100, 10, 0, 2)).likely, 40);
    EXPECT_EQ(record.match(prompt_of(100, 10, 0, 2)).sent, 640);
}

TEST(PromptLine, LetsShortPromptsPassUntilALongOneIsOverdue) {
    for (const auto& [order, now, expected] :
         {std::tuple(RequestOrder::boost, 105.0, 2U), std::tuple(RequestOrder::boost, 112.0, 1U),
          std::tuple(RequestOrder::fcfs, 105.0, 1U)}) {
        PromptLine line(order);
        for (int i = 0; i < 64; ++i) {
            line.add(RequestId{0}, i, 1000);
            std::ignore = line.take(i + 10);
        }

        line.add(RequestId{1}, 100, 4000);
        line.add(RequestId{2}, 104, 100);

        EXPECT_EQ(line.take(now), RequestId{expected});
    }
}

TEST(LeastDelay, KnowsTheWorkOfASaturatedEngineOfAnySpeedAndWidth) {
    for (const EngineModel& model : {engine(cpu_speeds, 1), engine(cpu_speeds, 4),
                                     engine(h100_speeds, 50), engine(h100_speeds, 8, 0.01)}) {
        for (const Feeding feeding : {Feeding::streamed, Feeding::whole}) {
            for (const bool is_varied : {false, true}) {
                const std::array pool{model};
                const auto router = least_delay_router(default_llm_order);

                std::ignore = simulate_llm(*router, pool,
                                           Chats{.is_varied = is_varied}.at(1.5, pool), feeding);

                EXPECT_NEAR(router->speeds(first).value_or(EngineSpeeds{}).work(192, 40) /
                                model.speeds.work(192, 40),
                            1, 0.3)
                    << model.speeds.most_active << " slots";
                EXPECT_EQ(router->backlog(1e6), 0);
            }
        }
    }
}

TEST(LeastDelay, BeatsAffinityAloneFromAColdStart) {
    const std::array pool{engine(h100_speeds, 8, 4), engine(h100_speeds, 8, 4),
                          engine(h100_speeds, 8, 4), engine(h100_speeds, 8)};
    const auto trace =
        Chats{.requests = 300, .groups = 16, .shared_blocks = 32, .output = 10}.at(0.4, pool);

    const LlmOutcome ours =
        simulate_llm(*least_delay_router(default_llm_order), pool, trace, Feeding::streamed);
    const LlmOutcome theirs = simulate_llm(*rival_router(RivalRule::cache_aware, pool, trace, 0),
                                           pool, trace, Feeding::streamed);

    EXPECT_LT(mean(ours.to_first_token), 0.75 * mean(theirs.to_first_token));
}

TEST(LeastDelay, SendsAPrefixBackToTheReplicaThatHasIt) {
    const auto router = least_delay_router(default_llm_order);
    router->add_replica(first, std::nullopt, 0);
    router->add_replica(second, std::nullopt, 0);
    std::vector<ReplicaId> chosen;

    for (const std::size_t group : {1U, 2U, 2U, 1U}) {
        const std::size_t id = chosen.size();
        router->submit({id_at<RequestId>(id), prompt_of(group, 50, id, 1), 0, true}, 0);
        chosen.push_back(router->dispatch(0).at(0).replica);
    }

    EXPECT_THAT(chosen, ElementsAre(first, second, second, first));
}

TEST(LeastDelay, HoldsNothingBackFromAnEngineThatTakesEverythingAtOnce) {
    for (const Seconds to_first_token : {0.0, 0.3}) {
        const auto router = least_delay_router(default_llm_order);
        router->add_replica(first, std::nullopt, 0);
        Time now = 0;
        for (const std::size_t burst : {1U, 1U, 20U, 2000U, 2000U}) {
            for (std::size_t id = 0; id < burst; ++id) router->submit(stream(id, now), now);

            ASSERT_EQ(router->dispatch(now).size(), burst) << now;
            EXPECT_EQ(router->backlog(now), 0);

            for (const RequestId id : IdRange<RequestId>{0, burst}) {
                router->on_first_token(id, now + to_first_token);
            }
            now += 5 * to_first_token;
            for (const RequestId id : IdRange<RequestId>{0, burst}) {
                router->on_answer(id, {256, 20}, now);
            }
        }
    }
}

TEST(LeastDelay, SoonTellsAFixedDelayFromAQueue) {
    const auto router = least_delay_router(default_llm_order);
    router->add_replica(first, std::nullopt, 0);
    Random random(1);
    std::multimap<Time, std::pair<RequestId, std::int64_t>> answers;
    std::size_t most_held = 0;

    Time now = 0;
    for (std::size_t id = 0; id < 3000; ++id, now += random.exponential(0.1)) {
        while (!answers.empty() && answers.begin()->first <= now) {
            const auto answer = answers.extract(answers.begin());
            router->on_answer(answer.mapped().first, {256, answer.mapped().second}, answer.key());
        }
        router->submit({id_at<RequestId>(id), prompt_of(0, 0, id, 1 + random.below(8)), now}, now);
        for (const Sending& sent : router->dispatch(now)) {
            const auto tokens = static_cast<std::int64_t>(1 + random.below(40));
            answers.insert(
                {now + 0.4 + 0.08 * static_cast<double>(tokens), {sent.request, tokens}});
        }
        if (id > 200) most_held = std::max(most_held, router->waiting());
    }

    EXPECT_EQ(most_held, 0);
}

/// It has seen one replica answer eight streams one after another, a second each, until time 8.
std::unique_ptr<LlmRouter> router_of_one_slot() {
    auto router = least_delay_router(RequestOrder::fcfs);
    router->add_replica(first, std::nullopt, 0);
    for (std::size_t id = 0; id < 8; ++id) router->submit(stream(id, 0), 0);
    std::ignore = router->dispatch(0);
    for (Time now = 0; const RequestId id : IdRange<RequestId>{0, 8}) {
        router->on_first_token(id, now + 0.1);
        router->on_answer(id, {256, 31}, ++now);
    }
    for (std::size_t id = 10; id < 30; ++id) router->submit(stream(id, 8), 8);
    return router;
}

TEST(LeastDelay, HoldsWhatAnEngineWouldMakeWaitAndSaysForHowLong) {
    const auto router = router_of_one_slot();

    EXPECT_THAT(router->dispatch(8), SizeIs(2));
    EXPECT_EQ(router->waiting(), 18);
    EXPECT_NEAR(router->backlog(8), 20, 2);
}

TEST(LeastDelay, GivesTheLineToAReplicaThatJoins) {
    const auto router = router_of_one_slot();
    std::ignore = router->dispatch(8);

    router->add_replica(second, std::nullopt, 8);

    EXPECT_THAT(router->dispatch(8), SizeIs(Gt(8)));
    EXPECT_EQ(router->backlog(8), 0);
}

TEST(LeastDelay, DropsALimitThatTheEngineRefutes) {
    const auto router = router_of_one_slot();

    for (int round = 0; round < 6; ++round) {
        const Time now = 8 + 0.1 * round;
        for (const Sending& sent : router->dispatch(now)) {
            router->on_first_token(sent.request, now + 0.1);
        }
    }

    EXPECT_EQ(router->waiting(), 0);
}

TEST(LeastDelay, TriesAgainAReplicaWhoseFirstAnswerWasSlow) {
    const auto router = least_delay_router(default_llm_order);
    router->add_replica(first, std::nullopt, 0);
    router->add_replica(second, std::nullopt, 0);
    std::map<ReplicaId, int> answers;

    Time now = 0;
    for (std::size_t id = 0; id < 1000; ++id) {
        router->submit(stream(id, now), now);
        const auto [request, replica] = router->dispatch(now).at(0);
        const bool is_warming_up = answers[replica]++ == 0 && replica == second;
        const Seconds taken = replica == first ? 0.2 : 0.1;
        router->on_first_token(request, now += is_warming_up ? 1 : taken);
        router->on_answer(request, {256, 10}, now += taken);
    }

    EXPECT_GT(answers[second], answers[first]);
}

TEST(BatchOrder, KeepsGroupsTogetherAndEndsOnShortPrompts) {
    std::vector<PromptSketch> sketches{sketch_of(prompt_of(9, 1, 0, 0))};
    for (std::size_t i = 1; i <= 30; ++i) sketches.push_back(sketch_of(prompt_of(i % 3, 8, i, 9)));

    const std::vector<std::uint32_t> order = batch_order(sketches);

    ASSERT_THAT(std::set(order.begin(), order.end()), SizeIs(31));
    for (std::size_t i = 0; i < 30; ++i) EXPECT_EQ(order[i] % 3, order[i / 10 * 10] % 3);
    EXPECT_EQ(order.back(), 0);
    EXPECT_THAT(batch_order({}), IsEmpty());
}

TEST(BatchRouter, ComputesEachGroupsPrefixAboutOnce) {
    const std::vector pool(3, engine(h100_speeds, 16));

    const LlmOutcome outcome =
        batch_of({.requests = 1500, .groups = 100, .shared_blocks = 128}, pool);

    EXPECT_GT(outcome.cached_tokens, 0.95 * (1500 - 100) * 128 * 64);
}

TEST(BatchRouter, SpreadsOneHugeGroupAndASmallBatch) {
    const std::vector pool(4, engine(h100_speeds, 8));
    for (const std::size_t requests : {12U, 1200U}) {
        const LlmOutcome outcome = batch_of({.requests = requests, .shared_blocks = 32}, pool);

        EXPECT_THAT(outcome.answers, Each(Gt(requests / 6)));
    }
}

TEST(BatchRouter, FindsHowManyRequestsKeepAnEngineFull) {
    for (const double slots : {1.0, 12.0, 200.0}) {
        const std::array pool{engine(h100_speeds, slots)};
        const Chats chats{.requests = 100 + 20 * static_cast<std::size_t>(slots)};
        const auto trace = chats.at(1, pool);

        const LlmOutcome all_at_once = simulate_llm(
            *rival_router(RivalRule::equal_parts, pool, trace, 0), pool, trace, Feeding::batch);

        EXPECT_LT(batch_of(chats, pool).makespan, 1.06 * all_at_once.makespan) << slots;
    }
}

TEST(BatchRouter, IsNotKeptWaitingByAVerySlowReplica) {
    const std::array pool{engine(h100_speeds, 64), engine(cpu_speeds, 1)};

    const LlmOutcome with_slow = batch_of({}, pool);

    EXPECT_LT(with_slow.makespan, 1.5 * batch_of({}, std::span(pool).first(1)).makespan);
}

/// Random events, with the promises of LlmRouter checked after each.
class RouterTrial {
public:
    RouterTrial(bool is_batch, std::uint64_t seed)
        : is_batch_(is_batch),
          router_(is_batch ? batch_router() : least_delay_router(RequestOrder::boost)),
          random_(seed) {}

    void step() {
        now_ += random_.below(3) == 0 ? 0 : random_.exponential(0.1);
        const std::size_t event = random_.below(100);
        if (event < 40) {
            submit();
        } else if (event < 92) {
            hear_from_replica();
        } else if (event < 96) {
            withdraw();
        } else {
            change_pool();
        }
        dispatch();
    }

    /// Returns how many requests were never answered.
    std::size_t drain() {
        add_replica();
        add_replica();
        for (dispatch(); !open_.empty(); dispatch()) hear_from_replica();
        return requests_.size();
    }

private:
    auto any_of(auto& map) {
        return std::next(map.begin(), static_cast<std::ptrdiff_t>(random_.below(map.size())));
    }

    [[nodiscard]] std::size_t open_on(ReplicaId id) const {
        return static_cast<std::size_t>(
            std::ranges::count_if(open_, [&](const auto& entry) { return entry.second == id; }));
    }

    void submit() {
        const std::size_t id = next_id_++;
        LlmRequest request{id_at<RequestId>(id), prompt_of(id / 7, random_.below(9), id, 1), now_,
                           random_.below(2) == 0};
        if (!limits_.empty() && random_.below(10) == 0) request.failed_on = any_of(limits_)->first;
        requests_[request.id] = request.failed_on;
        router_->submit(std::move(request), now_);
    }

    void hear_from_replica() {
        if (open_.empty()) return;
        const RequestId id = (random_.below(4) == 0 ? any_of(open_) : open_.begin())->first;
        router_->on_first_token(id, now_);
        if (random_.below(3) == 0) return;
        const auto count = [&] { return static_cast<std::int64_t>(random_.below(4) * 100); };
        router_->on_answer(id, {count(), count(), count()}, now_);
        requests_.erase(id);
        open_.erase(id);
    }

    void withdraw() {
        if (requests_.empty()) return;
        const RequestId id = any_of(requests_)->first;
        router_->withdraw(id, now_);
        requests_.erase(id);
        open_.erase(id);
    }

    void add_replica() {
        const auto id = id_at<ReplicaId>(next_id_++);
        router_->add_replica(id, random_.below(2) == 0 ? std::optional(cpu_speeds) : std::nullopt,
                             now_);
        limits_[id] = SIZE_MAX;
    }

    void change_pool() {
        if (limits_.size() < 3) add_replica();
        const auto replica = any_of(limits_);
        if (open_on(replica->first) == 0 && random_.below(2) == 0) {
            router_->remove_replica(replica->first);
            limits_.erase(replica);
        } else {
            router_->limit(replica->first, replica->second = 2 * random_.below(4));
        }
    }

    void dispatch() {
        if (std::ranges::count_if(limits_, [](const auto& entry) { return entry.second > 0; }) <
            2) {
            for (auto& [id, failed_on] : requests_) failed_on.reset();
        }
        for (const auto& [id, replica] : router_->dispatch(now_)) {
            EXPECT_TRUE(is_batch_ || !open_.contains(id));
            EXPECT_LT(open_on(replica), limits_.at(replica));
            EXPECT_NE(requests_.at(id), replica);
            open_[id] = replica;
        }
        EXPECT_EQ(router_->waiting(), requests_.size() - open_.size());
        const Seconds backlog = router_->backlog(now_);
        EXPECT_TRUE(std::isfinite(backlog) && backlog >= 0);
        for (const auto& [id, limit] : limits_) {
            const Seconds work = router_->speeds(id).value_or(EngineSpeeds{}).work(100, 100);
            EXPECT_TRUE(std::isfinite(work) && work >= 0);
            EXPECT_TRUE(backlog == 0 || limit == 0 || open_on(id) > 0);
        }
    }

    bool is_batch_;
    std::unique_ptr<LlmRouter> router_;
    Random random_;
    Time now_ = 1.8e9;
    std::size_t next_id_ = 0;
    std::map<RequestId, std::optional<ReplicaId>> requests_;  ///< With where each failed.
    std::map<RequestId, ReplicaId> open_;
    std::map<ReplicaId, std::size_t> limits_;
};

TEST(LlmRouters, KeepTheirPromisesThroughRandomEvents) {
    for (std::uint64_t seed = 0; seed < 20 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        RouterTrial trial(seed % 2 == 0, seed);

        for (int i = 0; i < 1500 && !HasFailure(); ++i) trial.step();

        EXPECT_EQ(trial.drain(), 0);
    }
}

}  // namespace
}  // namespace berth::llm_routing_test
