#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "base/text.hpp"
#include "launcher/doctor/examine.hpp"
#include "record/storage/hdf5.hpp"
#include "runtime/jobs/contract.hpp"
#include "runtime/jobs/relay.hpp"
#include "runtime/jobs/shell_command.hpp"
#include "runtime/process/ask_shell.hpp"
#include "runtime/transport/mpi_transport.hpp"

namespace berth::launcher {
namespace {

constexpr const char* install_again = "install berth again, whole";

std::string first_line_of(std::string_view text) {
    const std::vector<std::string_view> lines = split(text, "\n");
    return lines.empty() ? "it says nothing" : on_one_line(lines.front());
}

/// As "4.1" from "mpirun (Open MPI) 4.1.4".
std::string series_in(std::string_view text) {
    const std::string_view from =
        text.substr(std::min(text.find_first_of("0123456789"), text.size()));
    return std::string(from.substr(0, from.find('.', from.find('.') + 1)));
}

Finding examine_mpirun() {
    const std::string library = runtime::mpi_library();
    const runtime::ShellAnswer path = runtime::ask_shell("command -v mpirun");
    if (!path.succeeded) {
        return {"mpirun", "not on the PATH, so a run has one machine, unless srun starts it",
                fmt::format("load the module of {} (Debian: openmpi-bin)", library)};
    }
    const std::string version =
        first_line_of(runtime::ask_shell("timeout 20 mpirun --version 2>&1").output);
    return {"mpirun", fmt::format("{}: {}", first_line_of(path.output), version),
            series_in(version) == series_in(library)
                ? ""
                : fmt::format("berth uses {}; put that one's mpirun first on the PATH", library)};
}

Finding examine_slurm(const Environment& environment) {
    if (!runtime::ask_shell("command -v srun").succeeded) {
        return {"Slurm", "not here, and not needed; under another batch system, give --time-limit"};
    }
    const auto job = lookup(environment, "SLURM_JOB_ID");
    const std::string place = job ? "in job " + on_one_line(*job) : "outside any job";
    // With no cluster to ask, srun would look for one by DNS.
    if (!job) return {"Slurm", place};
    if (runtime::ask_shell("timeout 20 srun --mpi=list 2>&1").output.find("pmix") !=
        std::string::npos) {
        return {"Slurm", place + ", with PMIx for srun --mpi=pmix"};
    }
    return {"Slurm", place + ", but srun has no PMIx", "start berth with mpirun"};
}

/// `absent` is the finding if the file is not there. A program is also started, to see that its
/// libraries load.
Finding examine_file(const std::filesystem::path& path, bool takes_help, Finding absent) {
    if (!exists(path)) return absent;
    if (takes_help) {
        const runtime::ShellAnswer help = runtime::ask_shell(
            fmt::format("timeout 60 {} --help 2>&1", shell_quote(path.string())));
        if (!help.succeeded) {
            return {absent.part, "it does not start: " + first_line_of(help.output),
                    "load the modules that berth was built with", absent.is_essential};
        }
    }
    return {absent.part, on_one_line(path.string()), "", absent.is_essential};
}

Finding examine_gloo() {
#ifdef BERTH_HAS_GLOO
    return {"Gloo", "built in"};
#else
    return {"Gloo", "not built in, so built-in workloads on CPUs stay on one node",
            "build berth with Gloo (Debian: libgloo-dev)"};
#endif
}

}  // namespace

std::vector<Finding> examine_software(const Environment& environment) {
    return {
        {"MPI", on_one_line(runtime::mpi_library())},
        examine_mpirun(),
        examine_slurm(environment),
        {"HDF5", record::hdf5_version()},
        examine_file(runtime::workload_program(false), true,
                     {"CPU workloads", "missing, so no slot can be probed", install_again, true}),
        examine_file(runtime::beside_berth(runtime::relay::program), false,
                     {"relay", "missing, so no job can have its own mpirun", install_again, true}),
        examine_gloo(),
        examine_file(runtime::workload_program(true), true,
                     {"CUDA workloads", "not built, so GPUs run your own jobs but are not probed",
                      "build berth with nvcc on the PATH, and NCCL (NCCL_ROOT)"}),
        examine_file(
            runtime::beside_berth(runtime::nccl_profiler_plugin), false,
            {"NCCL plugin", "missing, so only jobs that report steps are timed", install_again}),
        examine_file(runtime::beside_berth(runtime::onnx_replica_program), true,
                     {"ONNX Runtime", "not built in, so ONNX models cannot be served",
                      "install conda-forge's onnxruntime-cpp, and build berth with "
                      "-DONNXRUNTIME_ROOT=ITS_PREFIX"})};
}

}  // namespace berth::launcher
