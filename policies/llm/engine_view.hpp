// All that a router believes of one replica: its speeds, its cache and the work inside it.
#pragma once

#include <optional>
#include <unordered_map>

#include "policies/llm/engine_learner.hpp"
#include "policies/llm/llm_router.hpp"
#include "policies/llm/prefix_record.hpp"

namespace berth {

/// Prompt tokens are the router's estimates everywhere but in `speeds`.
class EngineView {
public:
    explicit EngineView(const std::optional<EngineSpeeds>& given);

    [[nodiscard]] const PrefixRecord& prefixes() const { return prefixes_; }

    /// The replica will be sent this prompt, so others that share its prefix should follow it.
    [[nodiscard]] PrefixMatch expect(const Prompt& prompt) { return prefixes_.add(prompt); }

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
    [[nodiscard]] std::optional<std::size_t> slots() const;

    /// Requests to keep waiting inside a full engine. They fill a slot without a round trip, and
    /// would show a limit to be wrong.
    [[nodiscard]] std::size_t spares(std::size_t slots) const;

    /// Whether, by the evidence, a further request would only wait inside.
    [[nodiscard]] bool is_full() const;

    /// The time between answers, when this many typical requests are active.
    [[nodiscard]] Seconds turnover(std::size_t active) const;

    /// The time that each of them takes.
    [[nodiscard]] Seconds latency(std::size_t active) const {
        return turnover(active) * static_cast<double>(active);
    }

    /// What is left of the prompts that have been sent, or by how much the engine is overdue.
    [[nodiscard]] Seconds prompt_wait(Seconds per_token, Time now) const;

private:
    struct Sent {
        Time time = 0;
        PrefixMatch match;
        bool awaits_first_token = false;
        bool has_first_token = false;
        std::optional<double> cached;  ///< Once the engine has said, or the time has shown.
    };

    /// What the engine has lately got done while it was full.
    struct Throughput {
        Seconds time = 0;
        double answers = 0;
        double uncached_tokens = 0;
        double output_tokens = 0;

        void add_answer(double output);
    };

    /// Counts the time since the last event, and returns whether the engine is being kept full.
    bool advance_to(Time now);
    void infer_cached(RequestId id, Sent& sent, Time now);
    void end_silence(Sent& sent, Time now);
    void learn_from(RequestId id, Sent& sent, const TokenUsage& usage);

    [[nodiscard]] bool is_mostly_streamed() const { return streamed_share_.value() > 0.5; }

    // Of a typical request, the time that it would take alone, and the time that it costs others.
    [[nodiscard]] Seconds own_time() const;
    [[nodiscard]] Seconds imposed_time() const;
    [[nodiscard]] Seconds imposed_per_token() const;

    /// Whether the engine has been seen to queue prompts, and has enough for its next steps.
    [[nodiscard]] bool has_enough_prompts() const;

    std::optional<EngineSpeeds> given_;
    EngineLearner learner_;
    PrefixRecord prefixes_;
    std::unordered_map<RequestId, Sent> open_;
    std::size_t answers_ = 0;
    std::size_t most_open_at_answer_ = 0;

    // The typical request.
    RecentMean uncached_{0};
    RecentMean output_{EngineSpeeds::guessed_output_tokens};
    RecentMean counted_tokens_{1};
    RecentMean estimated_tokens_{1};
    RecentMean streamed_share_{1};

    // The streams that await their first tokens.
    std::size_t silent_streams_ = 0;
    double silent_tokens_ = 0;
    Time silent_since_ = 0;
    Seconds longest_wait_ = 0;  ///< Of a recent one, behind others.

    Time unseen_prompts_end_ = 0;  ///< When the prompts of the other requests should be done.
    Time last_progress_ = 0;
    Time last_event_ = 0;
    Time full_until_ = -never;
    Throughput when_full_;
};

}  // namespace berth
