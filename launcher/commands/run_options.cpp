#include "launcher/commands/run_options.hpp"

#include <array>
#include <ctime>

#include <fmt/format.h>

#include "policies/placement/speed_model.hpp"

namespace berth {
namespace {

constexpr int most_slots_per_node = 1024;

Syntax syntax() {
    return {"run",
            "FILE",
            "Runs the jobs of a TOML job file on the slots of this allocation: its GPUs, or else "
            "shares of\n"
            "its cores. Start it with mpirun or srun, or alone for one machine.",
            {{"out", "DIR", "where the record and the logs go (default: runs/FILE-DATE-TIME)"},
             {"dry-run", nullptr, "show where each job would start and why, and start none"},
             {"profile", "FILE|none",
              "take the slots' scores from a CSV file, or take them as equal, instead of probing"},
             {"slots-per-node", "N",
              "on nodes without GPUs (default: one for each MPI rank, or for each core with no "
              "launcher)"},
             {"locality-penalty", "X",
              "how many times longer a job is expected to take if it spans nodes (default 1.7)"},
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
    return {
        .job_file = job_file,
        .out = line.text("out").value_or(default_out(job_file)),
        .is_dry_run = line.has("dry-run"),
        .profile = line.text("profile"),
        .slots_per_node = line.whole_number("slots-per-node", 1, most_slots_per_node),
        .locality_penalty = line.number("locality-penalty", 1).value_or(default_locality_penalty),
        .format = line.format()};
}

}  // namespace berth
