// All that a leg is asked to do, as plain values. The launcher makes it from files and options.
#pragma once

#include <filesystem>
#include <functional>

#include "analysis/pricing/site.hpp"
#include "runtime/engine/budget_guard.hpp"
#include "runtime/engine/resume.hpp"
#include "runtime/engine/submission.hpp"
#include "runtime/probing/scoring.hpp"

namespace berth::runtime {

struct RunSpec {
    record::RunKind command{};
    std::string job_file;  ///< For the record; empty for a job from the command line.
    record::RunFolder folder;
    mode_t withheld = 0;  ///< By the folder, to be no more readable than the input files.
    ResumeOptions resume;
    bool is_dry_run = false;

    std::vector<JobSpec> jobs;
    std::vector<SharedTemplate> open_templates;  ///< The controller will make jobs from these.
    MakeController make_controller;              ///< For a study or a service.
    std::launch searches = std::launch::async;
    SubmissionReader* submissions = nullptr;  ///< Null if no jobs may be submitted.
    std::optional<KeepOpen> keep_open;

    analysis::Site site_from_file;
    analysis::Site site_from_options;
    BudgetSpec budget;
    std::optional<Time> time_limit;

    Policy policy;
    History history;
    Scoring scoring;
    std::optional<int> slots_per_node;
    std::function<void(Cluster&)> apply_topology;
};

}  // namespace berth::runtime
