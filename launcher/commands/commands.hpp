// Every command, in the order of the overview.
#pragma once

#include <array>
#include <string_view>

#include "launcher/commands/command.hpp"

namespace berth::launcher {

struct Command {
    std::string_view name;  ///< One word, or two.
    std::string_view summary;
    ExitStatus (*run)(const Arguments&);
    bool needs_every_process = false;
};

inline constexpr std::array commands{
    Command{"run", "queue, place and run the jobs of a job file", run_command, true},
    Command{"tune", "search for the best hyperparameters at the least cost", tune_command, true},
    Command{"serve", "answer inference requests from replicas of a model", serve_command, true},
    Command{"profile", "measure every slot and link", profile_command, true},
    Command{"status", "show a run's queue, slots, power and time left", status_command},
    Command{"logs", "print or follow what a run's jobs write", logs_command},
    Command{"submit", "add jobs to a live run", submit_command},
    Command{"cancel", "cancel jobs of a live run", cancel_command},
    Command{"retry", "queue failed jobs of a live run again", retry_command},
    Command{"wait", "wait for a run's jobs to succeed", wait_command},
    Command{"load", "send a service requests, and time them", load_command},
    Command{"results", "rank the jobs of runs by a metric", results_command},
    Command{"report", "show the time, energy, cost and carbon of runs", report_command},
    Command{"estimate", "work those out for a run that is only described", estimate_command},
    Command{"size", "find the cheapest pool that meets a latency target", size_command},
    Command{"simulate", "compare scheduling policies in virtual time", simulate_jobs_command},
    Command{"simulate tune", "compare search methods on known results", simulate_tune_command},
    Command{"simulate serve", "compare dispatch rules on a pool", simulate_serve_command},
    Command{"simulate llm", "compare routers of a language model's requests", simulate_llm_command},
    Command{"simulate carbon", "plan a mix of variants for a grid", simulate_carbon_command},
    Command{"shield", "keep mpirun alive while a batch system stops the jobs", shield_command,
            true},
    Command{"doctor", "say what berth finds on this machine, and what it lacks", doctor_command},
    Command{"manual", "write the man pages, or bash's completion", manual_command},
};

inline constexpr std::string_view what_berth_is =
    "runs, tunes and serves machine-learning jobs on an allocation of uneven devices";
inline constexpr std::string_view first_example = "mpirun berth run jobs.toml --out exp1";

}  // namespace berth::launcher
