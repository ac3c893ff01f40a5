// A replica's latency models for rows of every size, as of short texts and of long ones.
#pragma once

#include <map>

#include "policies/serving/latency_model.hpp"

namespace berth {

/// The size of a request's rows over that of the rows that were profiled, in half octaves: 0 is
/// about the same size, and 2 is twice that. Rows of one width share a latency model.
using Width = int;

/// Requires a ratio above 0.
[[nodiscard]] Width width_of(double size_ratio);
[[nodiscard]] double size_ratio_of(Width width);

class LatencyByWidth {
public:
    explicit LatencyByWidth(SharedLatencyModel profiled) : profiled_(std::move(profiled)) {}

    void set(Width width, SharedLatencyModel model);

    /// Requires a width other than 0.
    void forget(Width width);

    /// A width that has no model gets the least time that its neighbours allow, so that no request
    /// is refused on a guess. That is the narrower one's time, or else its share of the wider
    /// one's.
    [[nodiscard]] const SharedLatencyModel& at(Width width) const {
        return width == 0 ? profiled_ : known_or_guessed(width);
    }

private:
    [[nodiscard]] const SharedLatencyModel& known_or_guessed(Width width) const;
    [[nodiscard]] SharedLatencyModel guess(Width width) const;

    SharedLatencyModel profiled_;
    std::map<Width, SharedLatencyModel> others_;
    mutable std::map<Width, SharedLatencyModel> guesses_;
};

}  // namespace berth
