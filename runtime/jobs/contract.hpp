// The job contract: how one rank is started, and the environment that it finds. The variables are
// torchrun's, so that a script written for torchrun runs unchanged; docs/jobs.md lists them.
#pragma once

#include <csignal>
#include <filesystem>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/environment.hpp"
#include "policies/cluster/cluster.hpp"
#include "policies/scheduling/job.hpp"
#include "record/folder/run_folder.hpp"
#include "runtime/jobs/job_spec.hpp"
#include "runtime/jobs/tenancy.hpp"
#include "runtime/jobs/variable.hpp"
#include "runtime/process/launch.hpp"

namespace berth::runtime {

class JobTable;

/// All that the coordinator decides about a rank. Its worker adds what it inherited on its node.
struct RankPlan {
    std::vector<std::string> argv;
    std::vector<Variable> variables;  ///< Later ones win.
    std::string cwd;
    std::string job_dir;
    std::string log_stem;
    CpuList cpus;  ///< This and `cores` replace those of the rank's slot, unless empty or 0.
    int cores = 0;
    int stop_signal = SIGTERM;
    bool stops_whole_group = false;
    Seconds stall_timeout = never;
    int most_cores = 0;  ///< How many cores of `cpus` the rank is bound to; 0 for all.
    std::vector<std::string> keep_env;
    bool nccl_profiler = false;
    int asked_cores = 0;  ///< The job's `cpus` key; 0 if the job has none.
    int node_cores = 0;   ///< The cores of the node's slots, which share any quota; 0 if unknown.

    std::vector<std::string> other_job_dirs;  ///< The folders that {dir:NAME} stands for.
    std::vector<FolderLink> links;

    /// Empty if other tasks use the rank's log folder or job folder. Otherwise its supervisor
    /// removes those two if they stay empty, and may park them in this folder for its next task.
    std::string spares_folder;

    ReadingRules reading;
    bool reads_files = false;  ///< One rank of a job reads the files that they all share.

    std::string snapshot;  ///< The folder of the snapshot that it runs in, if it does.

    Tenancy tenancy;

    static auto fields(auto& self) {
        return std::tie(self.argv, self.variables, self.cwd, self.job_dir, self.log_stem, self.cpus,
                        self.cores, self.stop_signal, self.stops_whole_group, self.stall_timeout,
                        self.most_cores, self.keep_env, self.nccl_profiler, self.asked_cores,
                        self.node_cores, self.other_job_dirs, self.links, self.spares_folder,
                        self.reading, self.reads_files, self.snapshot, self.tenancy);
    }
};

/// One process of an attempt, and the slots that it holds, which are all on one node.
struct PlannedRank {
    Slots slots;
    RankPlan plan;
};

/// A secret that one attempt's ranks share, by which built-in workloads know each other.
inline constexpr const char* peer_key_variable = "BERTH_PEER_KEY";

/// What is the same for every job of a leg.
struct RunSetting {
    record::RunFolder folder;  ///< Absolute.
    std::string mark;
    Time ends_at = never;
    std::vector<Variable> service_variables;  ///< For the jobs that use the service.
};

struct AttemptPlan {
    JobId job{};
    int attempt = 0;
    int retries = 0;
    Slots slots;
    int port = 0;                ///< Reserved on the first slot's node.
    std::vector<double> scores;  ///< The slots' scores; none if they are equal.
    Seconds grace = default_grace;

    /// For a fraction of each slot, its cores there, by their places among the slot's.
    std::map<SlotId, std::vector<int>> cores;
    bool is_alone = false;      ///< The job has whole slots this time, whatever it asked for.
    int listening_port = port;  ///< Where a replica serves.
};

/// The attempt's slots are dealt out in order.
[[nodiscard]] std::vector<PlannedRank> plan_ranks(const Cluster& cluster, const JobTable& jobs,
                                                  const RunSetting& run,
                                                  const AttemptPlan& attempt);

/// Where a replica on that slot listens, and the front end calls it. That is one interface, and
/// loopback on the front end's own node.
[[nodiscard]] std::string replica_address(const Cluster& cluster, SlotId slot);

/// Where the ranks on those slots find rank 0.
[[nodiscard]] std::string master_address(const Cluster& cluster, const Slots& sorted);

/// One of berth's helpers, which lie in the folder of its own program, behind any link to that.
[[nodiscard]] std::filesystem::path beside_berth(std::string_view program);

inline constexpr std::string_view onnx_replica_program = "berth-workload-onnx";
inline constexpr std::string_view nccl_profiler_plugin = "libberth-nccl-profiler.so";

/// The built-in workloads' program for a kind of slot.
[[nodiscard]] std::filesystem::path workload_program(bool for_gpu);

}  // namespace berth::runtime
