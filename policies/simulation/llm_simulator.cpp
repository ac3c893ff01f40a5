#include "policies/simulation/llm_simulator.hpp"

#include "policies/core/ids.hpp"
#include "policies/llm/batch_order.hpp"

namespace berth {
namespace {

class LlmSimulation {
public:
    LlmSimulation(LlmRouter& router, std::span<const EngineModel> pool,
                  std::span<const TracedRequest> trace, Feeding feeding)
        : router_(router),
          trace_(trace),
          feeding_(feeding),
          open_on_(trace.size()),
          outcome_{.to_first_token = std::vector<Seconds>(trace.size()),
                   .to_answer = std::vector<Seconds>(trace.size()),
                   .answers = std::vector<std::size_t>(pool.size())} {
        for (const EngineModel& model : pool) {
            router_.add_replica(id_at<ReplicaId>(engines_.size()), std::nullopt, 0);
            engines_.emplace_back(model, trace.front().prompt.tokens_per_block);
        }
    }

    LlmOutcome run() && {
        for (Time now = arrival_of(0); answered_ < trace_.size(); now = next_event(now)) {
            for (std::size_t i = 0; i < engines_.size(); ++i) {
                if (engines_[i].step_end() <= now) end_step(i, now);
            }
            submit_and_dispatch(now);
            for (SimulatedEngine& engine : engines_) engine.start_step(now);
            outcome_.makespan = now - arrival_of(0);
        }
        return std::move(outcome_);
    }

private:
    [[nodiscard]] Time arrival_of(std::size_t request) const {
        return feeding_ == Feeding::batch ? 0 : trace_[request].arrival;
    }

    [[nodiscard]] Time next_event(Time now) const {
        Time next = never;
        if (feeding_ != Feeding::batch && submitted_ < trace_.size()) next = arrival_of(submitted_);
        for (const SimulatedEngine& engine : engines_) next = std::min(next, engine.step_end());
        assert(next < never || answered_ == trace_.size());  // Or the router has left one behind.
        return std::max(next, now);
    }

    void end_step(std::size_t replica, Time now) {
        auto [first_tokens, answers] = engines_[replica].end_step();
        engines_[replica].start_step(now);
        for (const RequestId id : first_tokens) {
            outcome_.to_first_token[index_of(id)] = now - arrival_of(index_of(id));
            if (feeding_ == Feeding::streamed) router_.on_first_token(id, now);
        }
        for (auto& [id, usage] : answers) {
            outcome_.to_answer[index_of(id)] = now - arrival_of(index_of(id));
            outcome_.prompt_tokens += static_cast<double>(usage.prompt);
            outcome_.cached_tokens += static_cast<double>(usage.cached.value_or(0));
            ++outcome_.answers[replica];
            ++answered_;
            usage.cached.reset();
            router_.on_answer(id, usage, now);
        }
    }

    void submit_and_dispatch(Time now) {
        if (feeding_ == Feeding::batch) {
            while (submitted_ < trace_.size() && router_.room() > 0) submit_next(now);
        }
        dispatch(now);
        while (feeding_ != Feeding::batch && submitted_ < trace_.size() &&
               arrival_of(submitted_) <= now) {
            submit_next(now);
            dispatch(now);
        }
    }

    void submit_next(Time now) {
        router_.submit({.id = id_at<RequestId>(submitted_),
                        .prompt = trace_[submitted_].prompt,
                        .arrival = now,
                        .is_streamed = feeding_ == Feeding::streamed},
                       now);
        ++submitted_;
    }

    void dispatch(Time now) {
        for (const auto& [id, replica] : router_.dispatch(now)) {
            if (const auto before = std::exchange(open_on_[index_of(id)], replica)) {
                engines_[index_of(*before)].cancel(id);
            }
            engines_[index_of(replica)].add(id, trace_[index_of(id)]);
        }
    }

    LlmRouter& router_;
    std::span<const TracedRequest> trace_;
    Feeding feeding_;
    std::vector<SimulatedEngine> engines_;
    std::vector<std::optional<ReplicaId>> open_on_;
    std::size_t submitted_ = 0;
    std::size_t answered_ = 0;
    LlmOutcome outcome_;
};

}  // namespace

LlmOutcome simulate_llm(LlmRouter& router, std::span<const EngineModel> pool,
                        std::span<const TracedRequest> trace, Feeding feeding) {
    return LlmSimulation(router, pool, trace, feeding).run();
}

std::vector<TracedRequest> in_batch_order(std::span<const TracedRequest> trace) {
    std::vector<PromptSketch> sketches;
    sketches.reserve(trace.size());
    for (const TracedRequest& request : trace) sketches.push_back(sketch_of(request.prompt));
    std::vector<TracedRequest> ordered;
    ordered.reserve(trace.size());
    for (const std::uint32_t index : batch_order(sketches)) ordered.push_back(trace[index]);
    return ordered;
}

double load_of(std::span<const TracedRequest> trace, std::span<const EngineModel> pool) {
    double prompt_tokens = 0;
    double output_tokens = 0;
    for (const TracedRequest& request : trace) {
        prompt_tokens += request.prompt.tokens;
        output_tokens += static_cast<double>(request.output_tokens);
    }
    double traces_a_second = 0;
    for (const EngineModel& model : pool) {
        traces_a_second += 1 / model.speeds.work(prompt_tokens, output_tokens);
    }
    return 1 / (traces_a_second * (trace.back().arrival - trace.front().arrival));
}

}  // namespace berth
