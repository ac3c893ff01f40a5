// Fits durations as a sum of counts, each with a time apiece that is not negative.
#pragma once

#include <array>
#include <cstdint>

#include "policies/core/time.hpp"

namespace berth {

/// What a stretch of a request's time is made of.
enum class Term : std::uint8_t {
    call,             ///< The network and the server's own overhead.
    step,             ///< Steps of the engine.
    sequence,         ///< Steps times the sequences in each.
    own_token,        ///< The request's uncached prompt tokens.
    token_ahead,      ///< Those of others, for which its prompt waited.
    token_alongside,  ///< Those of others, for which its decoding stalled.
};

struct Terms {
    static constexpr std::size_t count = 6;

    std::array<double, count> values{};

    double& operator[](Term term) { return values[static_cast<std::size_t>(term)]; }
    double operator[](Term term) const { return values[static_cast<std::size_t>(term)]; }
};

/// Least squares of relative errors, which forgets slowly. The guess settles only what the
/// observations leave open, and only by its proportions, so it may be wrong by any factor.
class TimeFit {
public:
    /// Requires that every time in the guess is positive.
    explicit TimeFit(const Terms& guess) : guess_(guess), each_(guess) {}

    /// The error is taken relative to the time plus `blur`, for noise that does not grow with it.
    void add(const Terms& counts, Seconds taken, Seconds blur);

    [[nodiscard]] Seconds each(Term term) const { return each_[term]; }
    [[nodiscard]] Seconds predict(const Terms& counts) const;

private:
    using Vector = std::array<double, Terms::count>;

    void solve();

    Terms guess_;
    Terms each_;

    // The normal equations, with each time in units of its guess.
    std::array<Vector, Terms::count> products_{};
    Vector moments_{};
    double observations_ = 0;
    double log_scales_ = 0;  ///< The sum of log(taken / guessed), for requests by themselves.
};

}  // namespace berth
