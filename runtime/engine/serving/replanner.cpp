#include "runtime/engine/serving/replanner.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <utility>

#include "runtime/engine/controller.hpp"

namespace berth::runtime {
namespace {

/// A search yields to the front end. At the lowest priority, a busy replica on the same core would
/// starve the search just when more replicas are needed.
constexpr int niceness = 5;

}  // namespace

void Replanner::consider(PlanInputs inputs, Time now) {
    if (search_.valid()) return;
    const ReplanTrigger::Verdict verdict = trigger_.judge(inputs, now);
    if (verdict == ReplanTrigger::Verdict::keep_plan) return;
    search_ = std::async(searches_, [this, verdict, known = std::move(inputs)] {
        return search(known, verdict == ReplanTrigger::Verdict::simulate_and_search);
    });
}

PlanChoice Replanner::search(const PlanInputs& inputs, bool simulates_afresh) {
    if (searches_ == std::launch::async) {
        setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), niceness);
    }
    if (simulates_afresh || !planner_) {
        std::optional<LoadTest> test;
        if (!spec_->is_language_model()) {
            test = {.rules = spec_->setting.rules,
                    .sizes = inputs.sizes,
                    .requests = spec_->simulated_requests,
                    .seeds = 1};
        }
        planner_.emplace(inputs.catalogue, std::move(test));
    }
    PlanChoice choice = choose_plan(*planner_, spec_->goal, inputs, plan_);
    plan_ = choice.plan;
    return choice;
}

std::optional<PlanChoice> Replanner::take_choice() {
    return is_ready(search_) ? std::optional(search_.get()) : std::nullopt;
}

}  // namespace berth::runtime
