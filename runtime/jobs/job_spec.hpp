// A job as it is given to the engine: what it runs, and what it needs.
#pragma once

#include <array>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "base/input/text_file.hpp"
#include "policies/cluster/scores.hpp"
#include "policies/core/ids.hpp"
#include "policies/core/time.hpp"
#include "policies/scheduling/job.hpp"
#include "runtime/jobs/placeholders.hpp"
#include "runtime/jobs/reading_rules.hpp"

namespace berth::runtime {

/// The placeholders that every job has, beside {dir:JOB} and its sweep's.
inline constexpr auto standard_placeholders =
    std::to_array<std::string_view>({"job_dir", "ranks", "nodes", "ranks_per_node", "node_rank",
                                     "master_addr", "master_port", "hosts"});

/// Two more placeholders, which say where a service's replica must listen.
inline constexpr std::string_view replica_host = "host";
inline constexpr std::string_view replica_port = "port";

/// A string for the shell, or the words of an argument list.
using CommandTemplate = std::variant<Template, std::vector<Template>>;

/// How many times a job's command is run.
enum class LaunchMode : std::uint8_t {
    per_rank,
    per_node,  ///< The command starts its node's ranks itself, as torchrun does.
    once,      ///< The command starts all the ranks itself, as mpirun does.
};
constexpr auto names_of(LaunchMode /*tag*/) {
    return std::to_array<std::string_view>({"per-rank", "per-node", "once"});
}

/// A program that starts ranks itself.
enum class Launcher : std::uint8_t { torchrun, accelerate, deepspeed, mpirun, srun };

/// What a job asks of the hardware and of the scheduler, before the hardware is known.
struct JobNeeds {
    JobRequest request;  ///< Without its pool, class, kind and dependencies.
    std::string job_class{mixed_class};
    Where class_where;
    std::optional<std::string> device;
    std::uint64_t memory_bytes = 0;  ///< The least that each of its GPUs must have.
    Where memory_where;
    std::uint64_t ram_bytes = 0;  ///< Host memory for each rank.
    std::optional<Time> due;      ///< The deadline, if it is a date and not a duration.
    std::optional<Pool> slots;    ///< The only slots that may be used.
};

/// What one job is to another that names it.
enum class Relation : std::uint8_t {
    after,      ///< It must succeed first.
    after_any,  ///< It must end first.
    folder,     ///< It is named by {dir:NAME}.
};

/// A reference that names another job or sweep for each member of a sweep.
struct MemberReference {
    Relation relation{};
    std::string spelling;            ///< As in "train-seed={seed}", or the name in `for_each`.
    std::vector<std::string> names;  ///< By the member's place.
};

/// What the members of a sweep have in common.
struct JobTemplate {
    std::string name;
    Where where;
    JobNeeds needs;
    std::vector<std::string> after;       ///< The jobs and sweeps that must succeed first.
    std::optional<std::string> workload;  ///< A built-in, to which `command` gives the arguments.
    CommandTemplate command;
    std::map<std::string, Template> env;
    Template cwd;
    std::vector<std::string> parameters;
    std::filesystem::path base;  ///< Where relative paths start.

    Template setup;
    CommandTemplate wrapper;
    std::vector<std::string> keep_env;  ///< Names, or their starts and a "*".

    LaunchMode launch = LaunchMode::per_rank;
    std::size_t ranks = 1;
    std::size_t gpus_per_rank = 1;
    double gpu_fraction = 1;  ///< Below 1, each rank has only this part of its one GPU.
    bool may_use_mps = true;
    std::optional<int> cores_per_rank;
    bool nccl_profiler = false;
    bool is_replica = false;  ///< With one rank, it listens on the attempt's only port.

    bool is_llm_engine = false;

    std::set<Launcher> launchers;  ///< The launchers that the command or the wrapper names.
    bool needs_one_node = false;   ///< One of those launchers cannot span nodes.

    /// What runs in place of `command`, with what its programs must be told of the job's placement
    /// and folders.
    std::optional<CommandTemplate> placed_command;

    int stop_signal = SIGTERM;
    bool stops_whole_group = false;
    Seconds stall_timeout = never;

    std::vector<std::string> after_any;  ///< The jobs and sweeps that must end first.
    std::vector<MemberReference> member_references;
    std::string for_each;  ///< The sweep whose members' values its own members have, if any.

    /// The values that are secrets of the sweep in `for_each`, whatever this job does with them.
    std::set<std::string> inherited_secrets;

    ReadingRules reading;  ///< Without its globs, which come from `metric_files`.
    std::vector<Template> metric_files;

    bool snapshot = false;  ///< It runs from a copy of its code, taken when it was queued.

    [[nodiscard]] bool is_replica_of_ranks() const { return is_replica && ranks > 1; }

    /// Throws InputError, with the place and the job's name before the problem.
    [[noreturn]] void reject(std::string_view problem) const;
};

using SharedTemplate = std::shared_ptr<const JobTemplate>;

struct JobSpec {
    std::string name;
    SharedTemplate job_template;
    std::vector<std::string> values;  ///< One for each of the template's parameters.
    bool is_numbered = false;         ///< Its name ends in a number, and not in its point.
    std::uint32_t place = 0;          ///< Its index among its sweep's members.

    /// As in "lr=0.1,seed=2"; empty outside a sweep.
    [[nodiscard]] std::string point() const;

    /// The job's own part of a path. A sweep's members lie inside the sweep's.
    [[nodiscard]] std::string folder() const;

    /// The command for people to read. The sweep's values are filled in, and other placeholders are
    /// not.
    [[nodiscard]] std::string command_text() const;

    [[nodiscard]] std::optional<std::string> value_of(std::string_view parameter) const;

    /// The job or sweep that {dir:`spelling`} names for this job.
    [[nodiscard]] std::string_view owner_of_folder(std::string_view spelling) const;

    /// Calls `visit(name, relation)` for each job or sweep that this job waits for.
    void visit_awaited(const auto& visit) const {
        for (const std::string& other : job_template->after) visit(other, Relation::after);
        for (const std::string& other : job_template->after_any) visit(other, Relation::after_any);
        for (const MemberReference& each : job_template->member_references) {
            if (each.relation != Relation::folder) visit(each.names[place], each.relation);
        }
    }
};

}  // namespace berth::runtime
