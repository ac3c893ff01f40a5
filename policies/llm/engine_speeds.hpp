#pragma once

#include "policies/core/time.hpp"

namespace berth {

/// An engine works in steps, each of which gives every decoding sequence a token:
///     step + per_sequence x sequences + per_prompt_token x prompt tokens computed
struct EngineSpeeds {
    /// The length of an answer, until one has been seen.
    static constexpr double guessed_output_tokens = 100;

    Seconds step = 0.03;
    Seconds per_sequence = 3e-4;
    Seconds per_prompt_token = 1e-4;
    double most_active = 64;  ///< Further requests wait inside the engine.

    /// A request's share of the time of an engine that is kept full.
    [[nodiscard]] Seconds work(double uncached_tokens, double output_tokens) const {
        return per_prompt_token * uncached_tokens +
               (per_sequence + step / most_active) * output_tokens;
    }
};

}  // namespace berth
