#include "runtime/serving/token_meter.hpp"

#include <utility>

namespace berth::runtime {

void TokenMeter::note_answer(const record::TokenRow& tokens, std::optional<Seconds> to_first,
                             std::optional<Seconds> between) {
    const Group group{tokens.variant, tokens.device};
    const std::scoped_lock lock(mutex_);
    Total& total = totals_[group];
    total.tokens.add(tokens);
    new_tokens_[group].add(tokens);
    if (!to_first) return;
    for (Timing* timing : {&total.timing, &new_timings_[group]}) {
        timing->to_first.add(*to_first);
        timing->to_first_sum += *to_first;
        if (between) timing->between.add(*between);
        timing->between_sum += between.value_or(0);
    }
}

void TokenMeter::note_cost(const Group& group, const Cost& cost) {
    const std::scoped_lock lock(mutex_);
    Cost& sum = totals_[group].cost;
    sum.joules += cost.joules;
    sum.electricity_usd += cost.electricity_usd;
    sum.co2_kg += cost.co2_kg;
}

std::map<TokenMeter::Group, TokenMeter::Total> TokenMeter::totals() const {
    const std::scoped_lock lock(mutex_);
    return totals_;
}

std::map<TokenMeter::Group, record::TokenRow> TokenMeter::take_tokens() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(new_tokens_, {});
}

std::map<TokenMeter::Group, TokenMeter::Timing> TokenMeter::take_timings() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(new_timings_, {});
}

}  // namespace berth::runtime
