// Reads a service file, and checks all of it that can be checked without knowing the hardware.
#pragma once

#include "launcher/config/job_file.hpp"
#include "policies/mixing/accuracy_goal.hpp"
#include "runtime/serving/setting.hpp"

namespace berth::launcher {

/// One [[variant]] table. Tables of one name are the same variant, and share its queue.
struct VariantTable {
    Deployment deployment;
    std::vector<std::size_t> sharings{1};  ///< The numbers of replicas that a slot may hold.
    std::string model_name;
    bool is_built_in = false;
    bool allows_unauthenticated = false;
    int retries = 1;  ///< Of a start that fails.
};

struct ServiceFile {
    runtime::ServiceSetting setting;
    AccuracyGoal goal;
    bool minimizes_rent = false;
    double expected_load = 0;
    Seconds scale_down_after = 60;
    Seconds duration = never;

    /// Of each variant; unknown for a lone one, or until a checkpoint's replica tells it.
    std::vector<double> accuracies;
    std::vector<VariantTable> tables;
    std::string replica_token;  ///< By which the replicas know the front end.
    JobFile jobs;               ///< With a pattern for each table.
};

/// Throws InputError.
[[nodiscard]] ServiceFile read_service_file(const std::filesystem::path& path);

}  // namespace berth::launcher
