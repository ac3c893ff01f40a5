#include "launcher/commands/run_options.hpp"

#include <array>
#include <ctime>

#include <fmt/format.h>

#include "launcher/commands/shared_options.hpp"

namespace berth {
namespace {

Syntax syntax() {
    return {
        "run",
        "FILE",
        "Runs the jobs of a TOML job file on the slots of this allocation: its GPUs, or else "
        "shares of\n"
        "its cores. Start it with mpirun or srun, or alone for one machine.",
        {{"out", "DIR", "where the record and the logs go (default: runs/FILE-DATE-TIME)"},
         {"dry-run", nullptr, "show where each job would start and why, and start none"},
         {"profile", "FILE|none",
          "take the slots' scores from a CSV file, or take them as equal, instead of probing"},
         {"no-cache", nullptr, "probe even the GPUs that were measured in the last day"},
         {"placement", "P",
          "joint (the default), pal, pm-first, packed, packed-sticky, random or random-sticky"},
         {"order", "O", "makespan (the default), gittins, shortest, backfill, fifo, las or srtf"},
         {"locality-penalty", "L",
          "how many times longer a job takes if it spans nodes (default: measured for each job, "
          "and 1.7 until then)"},
         {"restart-cost", "SECONDS",
          "what a job that checkpoints loses by being moved or preempted (default: measured for "
          "each job)"},
         slots_option,
         topology_option,
         history_option,
         bins_option,
         seed_option,
         format_option},
        "mpirun berth run jobs.toml --out exp1"};
}

std::filesystem::path default_out(const std::filesystem::path& job_file) {
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    std::array<char, 32> stamp{};
    std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    const std::string name = fmt::format("runs/{}-{}", job_file.stem().string(), stamp.data());
    std::string unused = name;
    std::error_code unreadable;
    for (int copy = 2; std::filesystem::exists(unused, unreadable); ++copy) {
        unused = fmt::format("{}-{}", name, copy);
    }
    return unused;
}

}  // namespace

RunOptions parse_run_options(const Arguments& arguments) {
    const CommandLine line(syntax(), arguments);
    if (line.operands().size() != 1) line.reject("name one job file");
    const std::filesystem::path job_file = line.operands().front();
    Policy policy = policy_in(line);
    policy.placement = line.choice<PlacementPolicy>("placement").value_or(policy.placement);
    policy.order = line.choice<QueueOrder>("order").value_or(policy.order);
    return {.job_file = job_file,
            .out = line.text("out").value_or(default_out(job_file)),
            .is_dry_run = line.has("dry-run"),
            .profile = line.text("profile"),
            .slots_per_node = slots_per_node_in(line),
            .may_use_cache = !line.has("no-cache"),
            .topology = line.text(topology_option.name),
            .history = line.every_text(history_option.name),
            .policy = std::move(policy),
            .format = line.format()};
}

}  // namespace berth
