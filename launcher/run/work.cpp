#include "launcher/run/work.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include <fmt/format.h>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "launcher/commands/site_options.hpp"
#include "launcher/config/profile_file.hpp"
#include "launcher/config/submission.hpp"
#include "launcher/config/topology_file.hpp"
#include "launcher/run/earlier_jobs.hpp"
#include "launcher/run/purse.hpp"
#include "launcher/terminal/console.hpp"
#include "record/folder/folder_access.hpp"
#include "record/secrets/secrets.hpp"
#include "runtime/jobs/job_secrets.hpp"
#include "runtime/jobs/scrub.hpp"

namespace berth::launcher {
namespace {

runtime::Scoring read_scoring(const RunOptions& options) {
    if (!options.profile) return runtime::ProbeAll{options.may_use_cache};
    if (*options.profile == "none") return runtime::AssumeEqual{};
    return read_profile(*options.profile);
}

std::vector<Allowance> budget_of(const RunOptions& options, const JobFile& file) {
    std::vector<Allowance> budget = options.budget;
    for (const Allowance& allowance : file.budget) {
        if (std::ranges::count(options.budget, allowance.currency, &Allowance::currency) == 0) {
            budget.push_back(allowance);
        }
    }
    return budget;
}

/// A skipped job is looked at afresh, since what it waited for may now be run.
JobPast past_of(const record::JobHistory& job, bool retries_failed) {
    const JobState state = job.row.state;
    const bool came_to_nothing = state == JobState::failed || state == JobState::cancelled;
    const bool is_over = state == JobState::succeeded || (came_to_nothing && !retries_failed);
    return {job.last_attempt ? job.last_attempt->attempt + 1 : 0,
            came_to_nothing ? 0 : job.row.failures, is_over ? std::optional(state) : std::nullopt};
}

void warn_of_edits_that_come_too_late(const runtime::JobList& list, const record::RunState& past) {
    std::vector<std::string_view> edited;
    for (const record::JobHistory& job : past.jobs) {
        const auto named = list.by_name.find(job.row.name);
        if (job.row.state == JobState::succeeded && named != list.by_name.end() &&
            list.jobs[*named->second.begin()].command_text() != record::masked(job.row.command)) {
            edited.push_back(job.row.name);
        }
    }
    if (edited.empty()) return;
    print_warning(fmt::format(
        "the command has changed for {} that succeeded, such as {}; {}",
        counted(edited.size(), "job"), in_quotes(edited.front()),
        past.command == record::RunKind::tune
            ? "the old results still count, and best.toml will have the new command. To "
              "keep them apart, use another --out, with --warm-start"
            : "it is not run again unless it is renamed"));
}

/// Options that were given to the last leg are easily left out of the next.
void warn_of_changed_terms(const Work& work, const record::RunState& past) {
    if (past.legs.empty()) return;
    const record::RunRow& last = *std::prev(past.legs.end());
    if (work.budget().empty() && stopped_for_its_budget(last)) {
        print_warning("the run stopped for its budget, and now goes on with none");
    }
    const std::vector<record::SiteRow> now = work.site().rows();
    for (const record::SiteRow& earlier : past.site) {
        const auto same = std::ranges::find(now, earlier.setting, &record::SiteRow::setting);
        if (earlier.leg != last.leg || (same != now.end() && same->value == earlier.value)) {
            continue;
        }
        print_warning(
            fmt::format("{} was {} before the run was resumed, and is now {}; the whole "
                        "run will be priced so",
                        earlier.setting, in_quotes(earlier.value),
                        same == now.end() ? "not set" : in_quotes(same->value)));
    }
}

mode_t withheld_by_sources(const RunOptions& options, const JobFile& file) {
    if (options.command) return record::writing_by_others;
    mode_t withheld = record::withheld_by(options.job_file, options.out);
    const auto is_member = [](const runtime::JobSpec& job) { return !job.values.empty(); };
    if (is_regular_file(options.job_file) && std::ranges::any_of(file.list.jobs, is_member)) {
        const record::SubmissionRow source = load_job_file(options.job_file);
        withheld |= withheld_by_submission(source, sweep_tables_of(source), options.out);
    }
    return withheld;
}

/// A sweep's first member stands for the rest.
bool any_has_secrets(const JobFile& file, std::size_t first_entry) {
    const auto has_any = [&](const JobEntry& entry) {
        return has_secrets(entry.open_template ? runtime::JobSpec{entry.name, entry.open_template}
                                               : file.list.jobs[*entry.members.begin()]);
    };
    return std::ranges::any_of(std::span(file.entries).subspan(first_entry), has_any) ||
           std::ranges::any_of(file.patterns, has_any);
}

bool inherits_a_secret() {
    return std::ranges::any_of(runtime::scrubbed(current_environment()), [](const auto& variable) {
        return record::is_secret(variable.first, variable.second);
    });
}

void secure_unfinished_jobs(const record::RunFolder& folder, const record::RunState& past) {
    std::unordered_set<std::string_view> over;
    for (const record::JobHistory& job : past.jobs) {
        if (job.row.state == JobState::succeeded) over.insert(job.row.folder);
    }
    secure_job_folders(folder, [&](const std::string& name) { return over.contains(name); });
}

/// The dispatcher cannot take back a part of a submission, so the memory that it will need is asked
/// for while the whole can still be refused. Throws std::bad_alloc.
void require_memory_for(std::size_t jobs) {
    constexpr std::size_t bytes_a_job = 2048;
    const std::size_t bytes = jobs * bytes_a_job;
    void* const trial =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED) throw std::bad_alloc();
    munmap(trial, bytes);
}

}  // namespace

Work::Work(const RunOptions& options, JobFile file)
    : options_(&options),
      file_(std::move(file)),
      site_(file_.site.under(site_in(options.site_options))),
      budget_(budget_of(options, file_)),
      scoring_(read_scoring(options)),
      history_(options.history) {
    const record::RunFolder folder{options.out};
    if (!options.resumes) folder.require_unused();
    require_trusted(folder);
    if (options.is_dry_run) return;
    withheld_ = withheld_by_sources(options, file_) | record::withheld_so_far(folder);
    has_secrets_ = any_has_secrets(file_, 0) || inherits_a_secret();
    secure_folder();
}

void Work::secure_folder() const {
    const record::RunFolder folder{options_->out};
    require_own(folder);
    withhold(folder, withheld_);
    if (has_secrets_) withhold_jobs_output(folder, record::access_by_others);
    require_own(folder);  // now that nobody can add to it
}

std::vector<JobRequest> Work::prepare(runtime::WorkerPool& workers, const record::RunState& past) {
    const record::RunFolder folder{options_->out};
    if (!options_->is_dry_run) {
        if (holds_secrets(past)) {
            withheld_ |= record::access_by_others;
            secure_folder();
        }
        secure_unfinished_jobs(folder, past);
    }
    add_earlier_submissions(file_, past, folder);
    keep_earlier_names(file_.list, past);
    for (const record::JobHistory& job : past.jobs) {
        pasts_[job.row.name] = past_of(job, options_->retries_failed);
        if (std::isfinite(job.row.deadline)) deadlines_[job.row.name] = job.row.deadline;
    }
    warn_of_edits_that_come_too_late(file_.list, past);
    warn_of_changed_terms(*this, past);

    workers.await_registration(options_->slots_per_node, cpu_jobs_in(file_));
    Cluster& cluster = workers.cluster();
    require_gpus_again(file_, past, cluster);
    if (const auto* profile = std::get_if<Profile>(&scoring_)) {
        adopt_layout(match_profile(*profile, cluster), cluster);
    }
    if (options_->topology) TopologyFile(*options_->topology).apply_to(cluster);
    cluster_ = &cluster;
    fitter_ = std::make_unique<JobFitter>(runtime::classes_of(scoring_, cluster), cluster);
    for (const JobEntry& entry : file_.entries) {
        if (!entry.open_template) continue;
        member_request_ = fitter_->fit(entry);
        require_workload(entry, member_request_, cluster);
    }
    prepared_at_ = workers.now();
    return requests_from(file_, 0, prepared_at_);
}

std::vector<JobRequest> Work::add(const record::SubmissionRow& source, Time now,
                                  const std::function<void()>& keep) {
    const std::vector<SweepTable> tables = sweep_tables_of(source);
    require_plain_files(tables);
    JobFile grown = parse_job_file(source, file_);
    std::vector<JobRequest> requests = requests_from(grown, file_.entries.size(), now);
    require_memory_for(requests.size());
    // Only for this file's sake, since the owner may have shared the run by now.
    const record::RunFolder folder{options_->out};
    withhold(folder, withheld_by_submission(source, tables, folder.root));
    if (any_has_secrets(grown, file_.entries.size())) {
        withhold_jobs_output(folder, record::access_by_others);
    }
    keep();
    file_ = std::move(grown);
    return requests;
}

JobRequest Work::add_member(std::vector<std::string> values) {
    JobEntry& entry = file_.entries.back();
    const std::string name = fmt::format("{}-{}", entry.name, entry.members.size());
    const JobId id = file_.list.jobs.add({name, entry.open_template, std::move(values), true});
    ++entry.members.last;
    file_.list.by_name[name] = JobRange::only(id);
    file_.list.by_name[entry.name] = entry.members;
    JobRequest request = member_request_;
    history_.fill_estimate(file_.list.jobs[id], request);
    return request;
}

JobId Work::add_numbered(const std::shared_ptr<const runtime::JobTemplate>& job_template,
                         JobRequest& request) {
    std::string name;
    for (std::size_t number = 0;
         name.empty() || file_.list.by_name.contains(name) || pasts_.contains(name); ++number) {
        name = fmt::format("{}-{}", job_template->name, number);
    }
    const JobId id = file_.list.jobs.add({name, job_template, {}, true});
    file_.list.by_name[name] = JobRange::only(id);
    request.kind = id_at<KindId>(file_.entries.size());
    file_.entries.push_back({name, {}, JobRange::only(id), request});
    return id;
}

std::vector<JobRequest> Work::requests_from(const JobFile& file, std::size_t first_entry,
                                            Time now) {
    const auto past_of_job = [&](JobId id) {
        const auto past = pasts_.find(file.list.jobs[id].name);
        return past == pasts_.end() ? JobPast{} : past->second;
    };
    std::vector<JobRequest> requests;
    for (const JobEntry& entry : std::span(file.entries).subspan(first_entry)) {
        // What is over need not fit the slots that the run has now.
        bool is_over = true;
        for (const JobId id : entry.members) is_over = is_over && past_of_job(id).outcome;
        std::vector<JobRequest> members =
            is_over ? std::vector(entry.members.size(), entry.request) : fitter_->fit(file, entry);
        if (!is_over) require_workload(entry, members.front(), *cluster_);

        for (const JobId id : entry.members) {
            JobRequest& request =
                requests.emplace_back(std::move(members[index_of(id) - entry.members.first]));
            request.past = past_of_job(id);
            history_.fill_estimate(file.list.jobs[id], request);
            const auto fixed = deadlines_.find(file.list.jobs[id].name);
            if (request.deadline != never && fixed != deadlines_.end()) {
                request.deadline = fixed->second - now;
            }
            if (const auto due = entry.due) request.deadline = *due - now;
        }
    }
    return requests;
}

Policy Work::policy() const {
    Policy policy = options_->policy;
    policy.history = history_.samples_for(file_.kind_names());
    return policy;
}

}  // namespace berth::launcher
