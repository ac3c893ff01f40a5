// A worker's part of the job contract: it adds what it inherited on its node to a rank's plan.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "base/environment.hpp"
#include "runtime/jobs/contract.hpp"
#include "runtime/process/launch.hpp"

namespace berth::runtime {

class LaunchBuilder {
public:
    explicit LaunchBuilder(Environment inherited);

    /// The environment is the inherited one, scrubbed and fitted to the rank's cores, then defaults
    /// for what is unset, then the plan's own variables. The slot's cores count unless the plan
    /// has others.
    [[nodiscard]] Launch build(RankPlan plan, const CpuList& slot_cpus, int slot_cores);

private:
    [[nodiscard]] int threads_for(const RankPlan& plan, int cores) const;
    [[nodiscard]] const Environment& base_for(const RankPlan& plan, int threads);

    Environment inherited_;
    double cpu_quota_;

    /// The last task's environment without its plan's variables, and what that depended on.
    Environment base_;
    std::tuple<std::vector<std::string>, int, bool, bool> base_key_;
};

}  // namespace berth::runtime
