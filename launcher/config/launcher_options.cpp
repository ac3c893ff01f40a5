#include "launcher/config/launcher_options.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace berth::launcher {
namespace {

/// `accelerate launch` starts several processes only if it finds several GPUs on the node, or its
/// config names a way to share the work. Otherwise each node would train alone, on one device. So
/// it is given this as its script, which Python takes for its -c. That becomes the real script
/// where accelerate has made it a rank, and else torchrun, with all that the config put in the
/// environment.
constexpr const char* accelerate_script =
    R"py(-cimport os, sys; how = "{}".split(); python = [sys.executable, "-u"]; )py"
    R"py(os.getenv("CUDA_VISIBLE_DEVICES") == "-1" and os.putenv("ACCELERATE_USE_CPU", "true"); )py"
    R"py(start = python + ["-m", "torch.distributed.run", *how, "--"] if "RANK" not in os.environ )py"
    R"py(else [] if how == ["--no_python"] else python + how; )py"
    R"py(argv = start + sys.argv[1:]; os.execvp(argv[0], argv))py";

void add_words(Amendment& amendment, std::string_view words) {
    for (const std::string_view word : split(words)) {
        amendment.added.push_back(runtime::Template::parse(word));
    }
}

/// A rank that calls a launcher itself has as many processes as GPUs.
std::size_t processes_of(const runtime::JobTemplate& job_template) {
    return job_template.launch == runtime::LaunchMode::per_rank
               ? std::max<std::size_t>(job_template.gpus_per_rank, 1)
               : job_template.ranks;
}

Amendment for_torchrun(const LauncherCall& call, const runtime::JobTemplate& job_template) {
    Amendment amendment;
    for (const std::string_view name : split("master_addr master_port node_rank")) {
        if (call.find(name)) add_words(amendment, fmt::format("--{0}={{{0}}}", name));
    }
    const std::optional<LauncherOption> endpoint = call.find("rdzv_endpoint");
    const std::optional<LauncherOption> backend = call.find("rdzv_backend");
    if (endpoint && !(backend && backend->value.text.starts_with("etcd"))) {
        add_words(amendment, "--rdzv_endpoint={master_addr}:{master_port}");
    }
    // The world that it asks for is the job's, but may be placed in another shape.
    if (call.find("nnodes") && !job_template.needs_one_node) {
        add_words(amendment, "--nnodes={nodes}");
        const std::optional<LauncherOption> count = call.find("nproc_per_node");
        if (count && to_integer(count->value.text) && job_template.ranks > 1) {
            add_words(amendment, "--nproc_per_node={ranks_per_node}");
        }
    }
    return amendment;
}

Amendment for_accelerate(const LauncherCall& call, const runtime::JobTemplate& job_template) {
    Amendment amendment;
    if (!call.find("num_processes")) {
        add_words(amendment, fmt::format("--num_processes={}", processes_of(job_template)));
    }
    add_words(amendment,
              "--num_machines={nodes} --machine_rank={node_rank} --main_process_ip={master_addr} "
              "--main_process_port={master_port} --gpu_ids=all "
              "--deepspeed_multinode_launcher=standard");
    const bool may_be_more_options = call.script.starts_with('$') && !is_among('/', call.script);
    if (job_template.ranks == 1 || may_be_more_options) return amendment;
    const std::optional<LauncherOption> kind = call.find("m module no_python");
    const char* how = "";
    if (kind) {
        amendment.dropped_word = kind->word;
        how = kind->name == "no_python" ? "--no_python" : "-m";
    }
    amendment.added.push_back({fmt::format(accelerate_script, how)});
    return amendment;
}

/// Left to itself, MPICH's starts one rank.
Amendment for_mpirun(const LauncherCall& call, const runtime::JobTemplate& job_template) {
    Amendment amendment;
    const std::optional<LauncherOption> mapping = call.find("map_by");
    if (!call.find(mpirun_total) && !call.find(mpirun_per_node) &&
        !call.find("app configfile npersocket pernode") && !call.script.starts_with('$') &&
        !(mapping && mapping->value.text.starts_with("ppr"))) {
        add_words(amendment, fmt::format("-n {}", processes_of(job_template)));
    }
    return amendment;
}

}  // namespace

Amendment placement_options(const LauncherCall& call, const runtime::JobTemplate& job_template) {
    if (call.launcher == runtime::Launcher::mpirun) return for_mpirun(call, job_template);
    if (job_template.is_replica && job_template.ranks == 1) return {};
    if (call.launcher == runtime::Launcher::torchrun) return for_torchrun(call, job_template);
    if (call.launcher == runtime::Launcher::accelerate) return for_accelerate(call, job_template);
    Amendment amendment;
    if (call.launcher == runtime::Launcher::deepspeed) {
        add_words(amendment, "--master_port={master_port}");
    }
    return amendment;
}

}  // namespace berth::launcher
