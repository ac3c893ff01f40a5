#include <set>

#include <fmt/format.h>

#include "analysis/replay/comparison.hpp"
#include "analysis/replay/replay.hpp"
#include "analysis/text/csv.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "launcher/commands/shared_options.hpp"
#include "launcher/config/job_file.hpp"
#include "launcher/config/pairs_file.hpp"
#include "launcher/config/profile_file.hpp"
#include "launcher/config/topology_file.hpp"
#include "launcher/config/trace_file.hpp"
#include "launcher/terminal/console.hpp"
#include "runtime/jobs/history.hpp"
#include "runtime/jobs/job_fitter.hpp"
#include "runtime/jobs/job_table.hpp"

namespace berth::launcher {
namespace {

/// Each job needs an estimate, from the file or from `history`, and takes just that long.
analysis::Workload workload_of(JobFile file, const runtime::History& history,
                               runtime::JobFitter& fitter) {
    runtime::JobTable jobs;
    for (runtime::JobSpec& job : file.jobs) jobs.add(std::move(job));
    jobs.fit(fitter);
    std::vector<JobRequest> requests = jobs.take_requests(history, 0);
    analysis::Workload workload{.kind_names = jobs.kind_names()};
    for (const JobId id : jobs.ids()) {
        JobRequest& request = requests[index_of(id)];
        request.deadline = jobs.request_of(id).deadline;  // a date means nothing in simulated time
        if (!request.estimate) {
            jobs[id].spec.job_template->reject(
                "has no estimate, which a simulation needs; add one, or name a run that had the "
                "job with --history");
        }
        request.class_is_guess = false;
        const Seconds work = request.estimate.value_or(0);
        workload.jobs.push_back({std::move(request), 0, work});
        workload.names.push_back(jobs[id].spec.name);
    }
    return workload;
}

constexpr long long most_generated_slots = 1 << 20;
constexpr double default_load = 0.9;
constexpr double default_noise = 0.03;

Syntax simulate_jobs_syntax() {
    static const std::string placements = choices_help(names_of(PlacementPolicy{}), true);
    return {
        "simulate",
        "jobs",
        "Drives berth run's scheduler in virtual time, and compares policies on the same jobs.\n"
        "See also berth simulate tune, serve, llm and carbon.",
        {{"trace", "FILE",
          "the jobs: a CSV trace, a job file with estimates, or the folder of a run"},
         {"profile", "FILE", "the cluster, as it truly is; by default a run has its own"},
         {"placement", "P,...", placements.c_str()},
         {"order", "O,...",
          "makespan (the default), gittins, shortest, backfill, fifo, las, srtf, or all"},
         {"round", "DURATION", "decide only this often (default: at every event)"},
         {"locality-penalty", "L",
          "how many times longer a job takes if it spans nodes (default 1.7)"},
         {"restart-cost", "DURATION",
          "what a job loses each time it is moved or resumed (default 0)"},
         {"no-preempt", nullptr, "no job may be preempted or moved"},
         {"shape", "SHAPE", "any or even, for all of a trace's jobs"},
         {"share", nullptr, "every job of one slot has share = true"},
         {"pairs", "FILE", "the true speeds of jobs that share a slot"},
         {"belief", "FILE|none",
          "the scores that the scheduler starts with, and then it knows no pair (default: it "
          "knows the truth)"},
         {"learn", nullptr,
          "ranks report their compute times, and the scheduler learns scores from them"},
         {"noise", "X", "the deviation of those reports (default 0.03)"},
         {"generate-jobs", "N", "make up a trace instead of reading one"},
         {"load", "X",
          "what those jobs ask of the cluster (default 0.9); 0 submits them all at once"},
         {"generate-cluster", "NODESxSLOTS",
          "make up a profile instead of reading one, as in 16x4"},
         {"save-trace", "FILE", "write the generated trace"},
         {"save-profile", "FILE", "write the generated profile"},
         topology_option,
         history_option,
         bins_option,
         seed_option,
         format_option},
        "berth simulate jobs --generate-jobs 200 --generate-cluster 16x4 --placement "
        "packed,joint --order fifo,gittins"};
}

bool is_run(const std::filesystem::path& path) {
    std::error_code unreadable;
    return is_directory(path, unreadable) || path.extension() == ".h5";
}

void require_one_source_of_each(const CommandLine& line) {
    if (line.operands() != Arguments{"jobs"}) {
        line.reject("say what to simulate: jobs, tune, serve or carbon");
    }
    if (line.has("trace") == line.has("generate-jobs")) {
        line.reject("give either --trace or --generate-jobs");
    }
    const int clusters = (line.has("profile") ? 1 : 0) + (line.has("generate-cluster") ? 1 : 0);
    if (clusters > 1 || (clusters == 0 && !is_run(line.text("trace").value_or("")))) {
        line.reject("give either --profile or --generate-cluster");
    }
    for (const auto& [option, needed] : {std::pair("save-trace", "generate-jobs"),
                                         {"load", "generate-jobs"},
                                         {"save-profile", "generate-cluster"}}) {
        if (line.has(option) && !line.has(needed)) {
            line.reject(fmt::format("--{} has no use without --{}", option, needed));
        }
    }
    if (line.has("save-trace") && line.text("save-trace") == line.text("save-profile")) {
        line.reject("--save-trace and --save-profile need a file each");
    }
    for (const char* option : {"save-trace", "save-profile"}) {
        if (const auto path = line.text(option)) analysis::require_new_file(*path);
    }
}

Profile profile_in(const CommandLine& line, Random& random) {
    if (const auto path = line.text("profile")) {
        return read_profile(*path, ProfileUse::whole_cluster);
    }
    const std::string size = line.text("generate-cluster").value_or("");
    const long long nodes = to_integer(size.substr(0, size.find('x'))).value_or(0);
    const long long slots =
        is_among('x', size) ? to_integer(size.substr(size.find('x') + 1)).value_or(0) : 0;
    if (nodes < 1 || slots < 1 || slots > most_generated_slots / nodes) {
        line.reject(
            fmt::format("--generate-cluster is {}, but must be like 16x4, with up to {} slots",
                        in_quotes(size), most_generated_slots));
    }
    Profile profile =
        generate_profile(static_cast<std::size_t>(nodes), static_cast<std::size_t>(slots), random);
    if (const auto path = line.text("save-profile")) {
        analysis::write_file(*path, profile_as_csv(profile));
    }
    return profile;
}

analysis::Workload workload_in(const CommandLine& line, const runtime::History& history,
                               analysis::SimulatedHardware& hardware,
                               const std::vector<std::string>& own_classes, Random& random) {
    runtime::JobFitter fitter(hardware.classes(), hardware.cluster, print_warning,
                              runtime::JobFitter::Hardware::simulated);
    if (line.has("share")) fitter.let_jobs_share();
    const std::optional<Shape> shape = line.choice<Shape>("shape");
    if (const auto path = line.text("trace")) {
        if (lower_case(*path).ends_with(".toml")) {
            return workload_of(read_job_file(*path), history, fitter);
        }
        return read_trace(*path, read_file_or_pipe(*path, "a trace"), shape, fitter);
    }
    const auto count = static_cast<std::size_t>(
        line.whole_number("generate-jobs", 1, most_trace_jobs).value_or(1));
    const std::string text =
        trace_as_csv(generate_trace(count, hardware.cluster.slots.size(), own_classes,
                                    line.number("load", 0).value_or(default_load), random));
    if (const auto path = line.text("save-trace")) analysis::write_file(*path, text);
    return read_trace("the generated trace", text, shape, fitter);
}

/// In the truth's classes, since a job's class is its place among those.
Scores believed_scores(const CommandLine& line, const analysis::SimulatedHardware& hardware) {
    const auto belief = line.text("belief");
    if (!belief) return hardware.scores;
    Scores given = equal_scores(hardware.cluster);
    if (belief != "none") {
        const Profile profile = read_profile(*belief);
        const ProfileMatch match = match_profile(profile, hardware.cluster);
        const std::set<const ProfileRow*> used(match.begin(), match.end());
        for (const ProfileRow& row : profile.rows) {
            if (!used.contains(&row)) {
                Where{*belief, row.line}.reject(
                    fmt::format("{}:{} is an unknown node or slot; name one of the cluster's, or "
                                "remove the row",
                                row.node, row.slot));
            }
        }
        given = scores_from_profile(profile, match, given);
    }
    Scores scores;
    for (const std::string& name : hardware.classes()) {
        const ClassId stand_in = find_class(given, mixed_class).value_or(ClassId{});
        const auto known = find_class(given, analysis::class_without_sweep(name));
        scores[scores.add(given[known.value_or(stand_in)])].name = name;
    }
    return scores;
}

/// Whether ranks report their steps, which is also how the scheduler measures a pair.
bool reports_steps(const CommandLine& line) {
    return line.has("learn") || (line.has("belief") && (line.has("share") || line.has("pairs")));
}

std::optional<double> noise_in(const CommandLine& line) {
    if (reports_steps(line)) return line.number("noise", 0, 1).value_or(default_noise);
    if (line.has("noise")) line.reject("--noise has no use without --learn");
    return std::nullopt;
}

bool shares(const SimulatedJob& job) {
    return job.request.demand.shares;
}

/// Lets the jobs share as the options say, and returns the speeds at which they then run.
std::optional<PairTable> share_as_asked(const CommandLine& line, analysis::Workload& workload,
                                        const analysis::SimulatedHardware& hardware) {
    const bool is_replay = is_run(line.text("trace").value_or(""));
    if (line.has("share") && is_replay) {  // other jobs have been through the fitter
        for (SimulatedJob& job : workload.jobs) {
            const Demand& demand = job.request.demand;
            job.request.demand.shares |= demand.slots == 1 && !demand.is_fractional();
        }
    }
    const bool any_shares = std::ranges::any_of(workload.jobs, shares);
    if (line.has("share") && !any_shares) {
        line.reject("--share has no use, as it is for jobs of one whole slot, and there are none");
    }
    const auto path = line.text("pairs");
    if (!path) {
        if (line.has("share") && !is_replay) {
            line.reject(
                "--share needs --pairs, as only a run's record tells how busy its jobs keep a "
                "slot");
        }
        return std::nullopt;
    }
    if (!any_shares) line.reject("--pairs has no use without --share, or jobs with share = true");
    return read_pairs(*path, read_file_or_pipe(*path, "a table of pairs"), hardware.cluster,
                      hardware.scores);
}

std::string sharing_of(const CommandLine& line, const analysis::Workload& workload) {
    const auto count = static_cast<std::size_t>(std::ranges::count_if(workload.jobs, shares));
    if (count == 0) return "";
    const char* const pairs = line.has("belief") ? "at speeds that the scheduler must find out"
                                                 : "at speeds that the scheduler knows";
    return fmt::format(" {} may share a slot, {}.", counted(count, "job"),
                       line.has("pairs") ? pairs : "taking turns on it");
}

std::string fractions_of(const analysis::Workload& workload) {
    const auto count = std::ranges::count_if(workload.jobs, [](const SimulatedJob& job) {
        return job.request.demand.is_fractional() && job.use.busy == 0;
    });
    if (count == 0) return "";
    return fmt::format(
        " The use of {} with a fraction of a slot is unknown, and is taken to slow no neighbour.",
        counted(static_cast<std::size_t>(count), "job"));
}

std::string setting_of(const CommandLine& line, const Policy& policy,
                       const analysis::Workload& workload, const Cluster& cluster) {
    const Seconds restart = policy.restart_cost.value_or(0);
    const bool restarts = std::ranges::any_of(
        workload.jobs, [](const SimulatedJob& job) { return job.request.checkpoints; });
    const std::string preemption =
        restart > 0 ? "restarts of " + analysis::duration(restart) : "free restarts";
    return fmt::format(
        "Simulated: {} on {} of {}, deciding {}, with {}{}.{}",
        counted(workload.jobs.size(), "job"), counted(cluster.slots.size(), "slot"),
        counted(cluster.nodes.size(), "node"),
        policy.round ? "every " + analysis::duration(*policy.round) : "at every event",
        restarts ? preemption : "no preemption", reports_steps(line) ? " and learnt scores" : "",
        sharing_of(line, workload) + fractions_of(workload));
}

}  // namespace

ExitStatus simulate_jobs_command(const Arguments& arguments) {
    const CommandLine line(simulate_jobs_syntax(), arguments);
    const Format format = line.format();
    const std::vector<PlacementPolicy> placements =
        line.choices_or_default<PlacementPolicy>("placement");
    const std::vector<QueueOrder> orders = line.choices_or_default<QueueOrder>("order");
    std::optional<double> noise = noise_in(line);
    Policy policy = policy_in(line);
    policy.round = line.duration("round", 0.001);
    policy.gives_reasons = false;
    policy.trusts_scores = !line.has("belief");
    require_one_source_of_each(line);

    Random random(policy.seed);
    const runtime::History history(line.every_text(history_option.name));
    const bool has_profile = line.has("profile") || line.has("generate-cluster");
    const Profile profile = has_profile ? profile_in(line, random) : Profile{};
    std::optional<analysis::RunCosts> recorded;
    std::optional<analysis::Replay> replay;
    if (const std::string trace = line.text("trace").value_or(""); is_run(trace)) {
        analysis::Replay::Options options;
        if (has_profile) options.hardware = analysis::SimulatedHardware::from(profile);
        replay.emplace(recorded.emplace(analysis::costs_of(record::RecordReader(trace))),
                       std::move(options));
    }
    analysis::SimulatedHardware hardware =
        replay ? replay->hardware() : analysis::SimulatedHardware::from(profile);
    if (const auto topology = line.text(topology_option.name)) {
        TopologyFile(*topology).apply_to(hardware.cluster);
    }
    analysis::Workload workload =
        replay ? replay->workload(policy.locality_penalty)
               : workload_in(line, history, hardware, profile.classes, random);
    for (SimulatedJob& job : workload.jobs) {
        job.request.checkpoints = job.request.checkpoints && !line.has("no-preempt");
    }
    policy.history = history.samples_for(workload.kind_names);
    policy.past_speeds = history.speeds_for(workload.kind_names);
    const std::optional<PairTable> pairs = share_as_asked(line, workload, hardware);
    const PairTable* const true_pairs = pairs ? &*pairs : nullptr;
    if (!line.has("belief")) policy.known_pairs = true_pairs;
    // With no table, only their reports show which jobs should share.
    if (!pairs && std::ranges::any_of(workload.jobs, shares)) noise = noise.value_or(default_noise);

    const SpeedModel truth{hardware.cluster, hardware.scores,
                           Interconnect(hardware.cluster, hardware.link_costs)};
    const SpeedModel belief{hardware.cluster, believed_scores(line, hardware), truth.interconnect};
    analysis::Comparison comparison{workload, setting_of(line, policy, workload, hardware.cluster)};
    if (replay) {
        comparison.recorded_makespan = replay->recorded_makespan();
        comparison.setting += " " + replay->describe();
    }
    for (const QueueOrder order : orders) {
        for (const PlacementPolicy placement : placements) {
            policy.order = order;
            policy.placement = placement;
            comparison.results.push_back(
                analysis::result_of({truth, belief, policy, noise, {}, true_pairs}, workload,
                                    replay ? &*replay : nullptr));
        }
    }
    print_result(format == Format::json ? analysis::comparison_as_json(comparison)
                                        : comparison_as_text(comparison));
    return ExitStatus::done;
}

}  // namespace berth::launcher
