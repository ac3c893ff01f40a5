// Learns an engine's speeds, and how many requests it runs at once, from when its answers come.
//
// An engine admits requests in order, so a number of slots fixes when each request started. Every
// likely number is a theory with its own fit of the speeds, and the one that predicts best is
// believed. That needs no first tokens, though they make it quicker.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "policies/llm/engine_speeds.hpp"
#include "policies/llm/recent_mean.hpp"
#include "policies/llm/time_fit.hpp"
#include "policies/serving/queue.hpp"

namespace berth {

class EngineLearner {
public:
    explicit EngineLearner(const EngineSpeeds& guess);

    void on_sent(RequestId id, double uncached_tokens, bool is_streamed, Time now);

    /// How much later than expected a stream's first token is if it comes now, when that is known.
    [[nodiscard]] std::optional<Seconds> lateness(RequestId id, Time now);

    /// The cache turned out to hold more or less than was expected.
    void correct(RequestId id, double uncached_tokens) {
        open_.at(id).tokens = std::max(uncached_tokens, 1.0);
    }

    void on_first_token(RequestId id, Time now);

    /// A request that was withdrawn has no output, and teaches nothing.
    void on_end(RequestId id, std::optional<double> output_tokens, Time now);

    [[nodiscard]] const TimeFit& fit() const { return theories_[believed_].fit; }

    /// Nothing until requests have been seen to wait for a slot.
    [[nodiscard]] std::optional<std::size_t> slots() const;

    [[nodiscard]] std::size_t flowing_streams() const { return flowing_streams_; }
    [[nodiscard]] std::size_t observations() const { return observations_; }

private:
    /// Running totals, of which a request's counts are the differences.
    struct Totals {
        Time time = 0;
        double sequence_seconds = 0;
        double tokens_begun = 0;  ///< Counted at a first token, or else on admission.
        double tokens_ended = 0;  ///< Of the requests that had no output.
    };
    struct Theory {
        std::size_t slots = SIZE_MAX;
        TimeFit fit;
        Totals totals;
        RecentMean whole_time{0};  ///< Of the requests that were not streamed.

        // Sums over the recent observations.
        double error = 0;
        double refutations = 0;  ///< Requests that were heard from before they could have started.
    };
    struct Open {
        double tokens = 0;
        bool is_streamed = false;
        std::size_t depth = 0;   ///< Its place among the open requests when it was sent.
        bool has_begun = false;  ///< Whether a first token has been seen.

        /// For each theory, the totals at the admission or the first token.
        std::vector<std::optional<Totals>> since;
    };

    void advance_to(Time now);
    void add_theory_if_due();
    void admit(Open& request, std::size_t theory);
    [[nodiscard]] static Terms counts_of(const Open& request, const Totals& from, const Totals& to,
                                         double output);
    void observe(const Open& request, double output_tokens);
    void put_to_test(std::size_t index, const Open& request, double output_tokens);
    void choose_theory(bool is_streamed);

    /// The first has no limit, and the second has the most streams that have flowed at once. The
    /// others rise, and each is added once it would differ from the first.
    std::vector<Theory> theories_;
    std::size_t believed_ = 0;
    std::size_t observations_ = 0;
    double deepest_ = 0;  ///< Of the recent observations.

    std::unordered_map<RequestId, Open> open_;
    std::vector<Open*> in_order_;
    std::size_t silent_streams_ = 0;
    std::size_t flowing_streams_ = 0;
};

}  // namespace berth
