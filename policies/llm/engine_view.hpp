// All that a router believes of one replica: its speeds, its cache and the work inside it.
#pragma once

#include <optional>
#include <unordered_map>

#include "policies/llm/engine_learner.hpp"
#include "policies/llm/llm_router.hpp"
#include "policies/llm/prefix_record.hpp"

namespace berth {

/// The plain mean at first, and later that of about the last hundred values.
class RecentMean {
public:
    explicit RecentMean(double guess) : value_(guess) {}

    void add(double value) {
        count_ = std::min(count_ + 1, 100.0);
        value_ += (value - value_) / count_;
    }
    [[nodiscard]] double value() const { return value_; }

private:
    double value_;
    double count_ = 0;
};

[[nodiscard]] inline double uncached_tokens(const Prompt& prompt, const PrefixMatch& match) {
    return std::max(prompt.tokens - match.likely, 1.0);
}

/// Prompt tokens are the router's estimates everywhere but in `speeds`.
class EngineView {
public:
    explicit EngineView(const std::optional<EngineSpeeds>& given);

    [[nodiscard]] PrefixMatch match(const Prompt& prompt) const { return prefixes_.match(prompt); }

    /// The replica will be sent this prompt, so others that share its prefix should follow it.
    void expect(const Prompt& prompt, const PrefixMatch& match) { prefixes_.add(prompt, match); }

    void on_sent(const LlmRequest& request, const PrefixMatch& match, Time now);
    void on_first_token(RequestId id, Time now);

    /// A request that was withdrawn has no usage.
    void on_end(RequestId id, const std::optional<TokenUsage>& usage, Time now);

    [[nodiscard]] std::size_t open() const { return open_.size(); }
    [[nodiscard]] std::size_t answers() const { return answers_; }
    [[nodiscard]] bool is_known() const { return given_ || learner_.observations() > 0; }
    [[nodiscard]] const TimeFit& fit() const { return learner_.fit(); }
    [[nodiscard]] std::optional<EngineSpeeds> speeds() const;

    /// The open requests past which the engine gets no more done. Nothing without evidence.
    [[nodiscard]] std::optional<std::size_t> full_at() const;

    /// The time between answers, when this many typical requests are active.
    [[nodiscard]] Seconds turnover(std::size_t active) const;

    /// What is left of the prompts that have been sent, or by how much they are overdue.
    [[nodiscard]] Seconds prompt_wait(Seconds per_token, Time now) const;

    /// Whether the engine has been seen to queue prompts, and has enough for its next steps.
    [[nodiscard]] bool has_enough_prompts() const;

private:
    struct Sent {
        Time time = 0;
        double tokens = 0;
        double uncached = 0;
        PrefixMatch match;
        bool awaits_first_token = false;
        std::optional<double> seemingly_cached;  ///< Going by the time to the first token.
    };

    /// Of a typical request, the time that it shares with the others and the time that it adds.
    [[nodiscard]] Seconds shared_time() const;
    [[nodiscard]] Seconds added_time() const;

    void end_prompt(Sent& sent, Time now);

    std::optional<EngineSpeeds> given_;
    EngineLearner learner_;
    PrefixRecord prefixes_;
    std::unordered_map<RequestId, Sent> open_;
    std::size_t answers_ = 0;

    RecentMean uncached_{0};
    RecentMean output_{100};
    RecentMean true_tokens_{1};
    RecentMean estimated_tokens_{1};
    RecentMean streamed_share_{1};

    double silent_tokens_ = 0;  ///< Of the streams that await their first tokens.
    std::size_t silent_streams_ = 0;
    Time silent_since_ = 0;
    Time unseen_prompts_end_ = 0;  ///< When those of the other requests should be done.
    Time last_progress_ = 0;
    Seconds longest_wait_ = 0;  ///< Of a recent prompt behind others.
};

}  // namespace berth
