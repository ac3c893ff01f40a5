// Runs a service's searches for a plan, one at a time and off the coordinator's thread.
#pragma once

#include <future>
#include <optional>

#include "policies/mixing/replanning.hpp"
#include "runtime/engine/serving/service_spec.hpp"

namespace berth::runtime {

class Replanner {
public:
    /// The spec must outlive the replanner.
    Replanner(const ServiceSpec& spec, std::launch searches)
        : spec_(&spec), searches_(searches), trigger_(spec.goal) {}

    /// Starts a search if the inputs call for one, and none is running.
    void consider(PlanInputs inputs, Time now);

    /// The result of a search that has ended, once.
    [[nodiscard]] std::optional<PlanChoice> take_choice();

private:
    [[nodiscard]] PlanChoice search(const PlanInputs& inputs, bool simulates_afresh);

    const ServiceSpec* spec_;
    std::launch searches_;
    ReplanTrigger trigger_;
    std::optional<MixPlanner> planner_;
    DeploymentPlan plan_;
    std::future<PlanChoice> search_;  ///< Declared last, as its thread uses the other members.
};

}  // namespace berth::runtime
