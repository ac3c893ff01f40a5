#pragma once

#include <string>
#include <vector>

#include "policies/mixing/accuracy_goal.hpp"
#include "runtime/jobs/job_spec.hpp"
#include "runtime/serving/setting.hpp"

namespace berth::runtime {

/// One [[variant]] table. Tables of one name are the same variant, and share its queue.
struct VariantTable {
    SharedTemplate replica;
    Deployment deployment;
    std::vector<std::size_t> sharings{1};  ///< The numbers of replicas that a slot may hold.
    std::string model_name;                ///< Empty if a language model's replica is to say.
    bool is_built_in = false;
    bool allows_unauthenticated = false;
    int retries = 1;                   ///< How often a start that fails is tried again.
    std::size_t most_open = SIZE_MAX;  ///< Requests at once on a language model's replica.
};

struct BatchSpec {
    std::size_t requests = 0;
    BatchProgressed at_start;
};

struct ServiceSpec {
    std::string file;  ///< Where the service was described, for messages.
    ServiceSetting setting;
    AccuracyGoal goal;
    bool minimizes_rent = false;
    double expected_load = 0;
    Seconds scale_down_after = 60;
    Seconds duration = never;

    /// The length of each simulation by which the planner finds a pool's capacity.
    std::size_t simulated_requests = 4000;

    /// One for each variant. A lone variant needs none, and a checkpoint's replica states its own.
    std::vector<double> accuracies;
    std::vector<VariantTable> tables;
    std::string replica_token;  ///< The front end proves itself to the replicas with this.

    bool has_default_address = true;
    bool outlives_jobs = false;  ///< It stays when the jobs that use it have ended.
    std::optional<BatchSpec> batch;

    [[nodiscard]] bool is_language_model() const { return setting.protocol == Protocol::openai; }
};

}  // namespace berth::runtime
