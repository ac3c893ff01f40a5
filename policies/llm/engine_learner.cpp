#include "policies/llm/engine_learner.hpp"

#include <bit>
#include <cmath>

namespace berth {
namespace {

constexpr std::size_t widest_flow = 1;  ///< The place of that theory.
constexpr std::size_t most_slots_considered = 1024;
constexpr double theory_memory = 0.99;

/// 1 to 8, and then four numbers for each doubling.
std::size_t slots_after(std::size_t slots) {
    return slots + std::max<std::size_t>(1, std::bit_floor(slots) / 4);
}

Terms times_of(const EngineSpeeds& speeds) {
    constexpr Seconds least = 1e-9;
    const Seconds step = std::max(speeds.step, least);
    const Seconds token = std::max(speeds.per_prompt_token, least);
    return {{step / 4, step, std::max(speeds.per_sequence, step / 1000), token, token, token}};
}

/// From 0 to 1. A millisecond either way is noise.
double miss_between(Seconds taken, Seconds predicted) {
    const double miss = (taken - predicted) / (taken + predicted + 2e-3);
    return miss * miss;
}

}  // namespace

EngineLearner::EngineLearner(const EngineSpeeds& guess)
    : theories_{{.fit = TimeFit(times_of(guess))}, {.slots = 1, .fit = TimeFit(times_of(guess))}} {}

std::optional<std::size_t> EngineLearner::slots() const {
    return believed_ == 0 ? std::nullopt : std::optional(theories_[believed_].slots);
}

void EngineLearner::on_sent(RequestId id, double uncached_tokens, bool is_streamed, Time now) {
    advance_to(now);
    add_theory_if_due();
    Open& request = open_[id] = {
        .tokens = uncached_tokens, .is_streamed = is_streamed, .depth = in_order_.size() + 1};
    request.since.resize(theories_.size());
    for (std::size_t i = 0; i < theories_.size(); ++i) {
        if (in_order_.size() < theories_[i].slots) admit(request, i);
    }
    in_order_.push_back(&request);
    if (is_streamed) ++silent_streams_;
}

std::optional<Seconds> EngineLearner::lateness(RequestId id, Time now) {
    advance_to(now);
    const Open& request = open_.at(id);
    const auto& since = request.since[believed_];
    if (!since || observations_ == 0) return std::nullopt;
    return now - since->time -
           fit().predict(counts_of(request, *since, theories_[believed_].totals, 0));
}

void EngineLearner::on_first_token(RequestId id, Time now) {
    Open& request = open_.at(id);
    if (!request.is_streamed || request.has_begun) return;
    advance_to(now);
    observe(request, 0);
    request.has_begun = true;
    --silent_streams_;
    for (std::size_t i = 0; i < theories_.size(); ++i) {
        theories_[i].totals.tokens_begun += request.tokens;
        request.since[i] = theories_[i].totals;
    }
    if (std::size_t& widest = theories_[widest_flow].slots; ++flowing_streams_ > widest) {
        admit(*in_order_[widest++], widest_flow);
    }
}

void EngineLearner::on_end(RequestId id, std::optional<double> output_tokens, Time now) {
    advance_to(now);
    const Open& request = open_.at(id);
    if (output_tokens && (!request.has_begun || *output_tokens > 1)) {
        observe(request, *output_tokens);
    }
    if (request.is_streamed && !request.has_begun) --silent_streams_;
    if (request.has_begun) --flowing_streams_;
    in_order_.erase(std::ranges::find(in_order_, &request));
    for (std::size_t i = 0; i < theories_.size(); ++i) {
        Theory& theory = theories_[i];
        if (output_tokens == 0) theory.totals.tokens_ended += request.tokens;
        if (in_order_.size() >= theory.slots) admit(*in_order_[theory.slots - 1], i);
    }
    open_.erase(id);
}

void EngineLearner::advance_to(Time now) {
    for (Theory& theory : theories_) {
        const std::size_t decoding = std::min(in_order_.size() - silent_streams_, theory.slots);
        theory.totals.sequence_seconds +=
            static_cast<double>(decoding) * (now - theory.totals.time);
        theory.totals.time = now;
    }
}

void EngineLearner::add_theory_if_due() {
    const std::size_t slots =
        theories_.size() == widest_flow + 1 ? 1 : slots_after(theories_.back().slots);
    if (in_order_.size() < slots || slots > most_slots_considered) return;
    theories_.push_back(theories_.front());
    theories_.back().slots = slots;
    for (Open* request : in_order_) request->since.push_back(request->since.front());
}

void EngineLearner::admit(Open& request, std::size_t theory) {
    if (request.since[theory]) return;
    Totals& totals = theories_[theory].totals;
    if (!request.is_streamed) totals.tokens_begun += request.tokens;
    request.since[theory] = totals;
}

Terms EngineLearner::counts_of(const Open& request, const Totals& from, const Totals& to,
                               double output) {
    const double others_tokens = to.tokens_begun - from.tokens_begun;
    Terms counts;
    if (!request.has_begun) counts[Term::own_token] = request.tokens;
    if (output > 0) {
        // No term here is constant, or it would explain away a steady wait for a slot.
        counts[Term::step] = request.has_begun ? output - 1 : output;
        counts[Term::token_alongside] = others_tokens;
    } else {
        counts[Term::call] = 1;
        counts[Term::step] = request.is_streamed ? 1 : 0;
        counts[Term::token_ahead] =
            request.is_streamed ? others_tokens : to.tokens_ended - from.tokens_ended;
    }
    if (to.time > from.time) {
        const double sequences =
            (to.sequence_seconds - from.sequence_seconds) / (to.time - from.time);
        counts[Term::sequence] = counts[Term::step] * sequences;
    }
    return counts;
}

void EngineLearner::observe(const Open& request, double output_tokens) {
    for (std::size_t i = 0; i < theories_.size(); ++i) put_to_test(i, request, output_tokens);
    ++observations_;
    deepest_ = std::max(theory_memory * deepest_, static_cast<double>(request.depth));
    choose_theory(request.is_streamed);
}

void EngineLearner::put_to_test(std::size_t index, const Open& request, double output_tokens) {
    Theory& theory = theories_[index];
    theory.error *= theory_memory;
    theory.refutations *= theory_memory;
    const auto& since = request.since[index];
    if (!since) {
        ++theory.error;
        ++theory.refutations;
        return;
    }
    const Terms counts = counts_of(request, *since, theory.totals, output_tokens);
    const Seconds taken = theory.totals.time - since->time;
    if (observations_ > 0) {
        // Others' prompts mount up with the time whatever its cause, so they earn no credit.
        const Seconds stalled =
            counts[Term::token_alongside] * theory.fit.each(Term::token_alongside);
        theory.error +=
            miss_between(std::max(taken - stalled, 0.0), theory.fit.predict(counts) - stalled);
    }
    // A whole answer includes an unseen wait for the prompts ahead, which swamps a short one.
    const bool is_whole = !request.has_begun && output_tokens > 0;
    if (is_whole) theory.whole_time.add(taken);
    theory.fit.add(counts, taken, is_whole ? theory.whole_time.value() / 2 : 0);
}

void EngineLearner::choose_theory(bool is_streamed) {
    // Of equals the most generous wins, as only evidence may hold requests back.
    std::size_t best = 0;
    for (std::size_t i = theories_.size() - 1; i > 0; --i) {
        // A limit that was barely passed can fit by chance.
        const bool is_tried = deepest_ >= 1.25 * static_cast<double>(theories_[i].slots);
        if (is_tried && theories_[i].error < theories_[best].error) best = i;
    }
    // A limit that is obeyed stops giving evidence, so it stands until another is clearly better.
    // Streams would refute one that was too low.
    const Theory& held = theories_[believed_];
    if (is_streamed && theories_[best].slots > held.slots && held.refutations < 0.5) return;
    if (theories_[best].error < 0.75 * held.error - 0.3) believed_ = best;
}

}  // namespace berth
