#include "runtime/engine/code_log.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/suggest.hpp"

namespace berth::runtime {
namespace {

void name_code(record::AttemptRow& attempt, const CodeVersion& version) {
    attempt.commit = version.commit;
    attempt.code = version.code;
}

}  // namespace

std::vector<SharedTemplate> wanting_snapshots(const JobTable& jobs) {
    std::vector<SharedTemplate> wanting;
    for (const JobKind& kind : jobs.kinds()) {
        if (kind.job_template->snapshot) wanting.push_back(kind.job_template);
    }
    return wanting;
}

CodeLog::CodeLog(RunLog& log, const JobTable& jobs, record::RunFolder folder,
                 const record::RunState& past, Notify notify)
    : log_(&log), jobs_(&jobs), folder_(std::move(folder)), notify_(std::move(notify)) {
    for (const record::JobHistory& earlier : past.jobs) {
        const Job& job = jobs[earlier.row.job];
        const auto& attempt = earlier.last_attempt;
        if (job.state == JobState::succeeded && !job.spec.values.empty() && attempt &&
            !(attempt->commit.empty() && attempt->code.empty())) {
            ++versions_[job.spec.job_template->name][{attempt->commit, attempt->code}];
        }
    }
}

std::future<Snapshots> CodeLog::freeze(std::vector<SharedTemplate> jobs, bool anew) const {
    return std::async(
        std::launch::async, [folder = folder_, left = std::move(jobs), anew]() mutable {
            Snapshots snapshots = anew ? Snapshots{} : read_snapshots(folder);
            std::erase_if(left,
                          [&](const auto& job) { return snapshots.contains(snapshot_key(*job)); });
            if (!left.empty()) snapshots.merge(take_snapshot(folder, left));
            return snapshots;
        });
}

void CodeLog::adopt(const Snapshots& snapshots) {
    // A job that is still queued keeps its snapshot, though a new one may take its name.
    for (const KindId id : jobs_->kinds().ids()) {
        const JobKind& kind = jobs_->kinds()[id];
        if (!snapshots_.empty() && kind.job_template->snapshot && !kind.members.empty()) {
            std::ignore = kind_of(kind.members.front());
        }
    }
    for (const auto& [key, frozen] : snapshots) snapshots_[key] = frozen;
}

CodeLog::Kind& CodeLog::kind_of(JobId job) {
    const auto [entry, is_new] = kinds_.try_emplace((*jobs_)[job].kind);
    Kind& kind = entry->second;
    const JobTemplate& given = *(*jobs_)[job].spec.job_template;
    if (is_new && given.snapshot) {
        kind.frozen = std::make_unique<FrozenCode>(snapshots_.at(snapshot_key(given)));
    } else if (is_new && !given.workload && given.base.is_absolute()) {
        kind.subject = &watch_.subject_of(CodeQuery::of(given));
    }
    return kind;
}

void CodeLog::start(record::AttemptRow& attempt, std::span<PlannedRank> ranks) {
    const Kind& kind = kind_of(attempt.job);
    if (kind.frozen) {
        for (PlannedRank& rank : ranks) kind.frozen->redirect(rank.plan);
        name_code(attempt, kind.frozen->description.version);
        count(attempt);
    } else if (kind.subject != nullptr) {
        if (const auto& guess = kind.version ? kind.version : kind.subject->latest) {
            name_code(attempt, *guess);
        }
        watch_.add(*kind.subject, attempt);
    }
    running_[attempt.job] = {attempt, kind.frozen != nullptr};
}

void CodeLog::update(record::AttemptRow& attempt) const {
    const record::AttemptRow& known = running_.at(attempt.job).row;
    attempt.commit = known.commit;
    attempt.code = known.code;
}

void CodeLog::end(record::AttemptRow& attempt) {
    update(attempt);
    if (!running_.extract(attempt.job).mapped().is_counted) {
        watch_.revise(attempt);
    } else if (const JobSpec& job = (*jobs_)[attempt.job].spec;
               attempt.state == JobState::failed && !job.values.empty()) {
        // Code that failed may be mended, and leaves no result to be mixed with others.
        Versions& versions = versions_[job.job_template->name];
        const auto entry = versions.find({attempt.commit, attempt.code});
        if (entry != versions.end() && --entry->second == 0) versions.erase(entry);
    }
}

void CodeLog::settle(record::AttemptRow attempt, const CodeVersion& seen) {
    std::optional<CodeVersion>& version = kind_of(attempt.job).version;
    if (!version || version->content != seen.content || (*jobs_)[attempt.job].spec.values.empty()) {
        version = seen;
    }
    const bool was_stale = attempt.commit != version->commit || attempt.code != version->code;
    name_code(attempt, *version);
    if (attempt.state == JobState::running) running_[attempt.job] = {attempt, true};
    if (attempt.state != JobState::failed) count(attempt);
    if (was_stale) log_->add(std::move(attempt));
}

void CodeLog::count(const record::AttemptRow& attempt) {
    const JobSpec& job = (*jobs_)[attempt.job].spec;
    if (job.values.empty()) return;
    const std::string& sweep = job.job_template->name;
    Versions& versions = versions_[sweep];
    ++versions[{attempt.commit, attempt.code}];
    if (versions.size() < 2 || !warned_of_.insert(sweep).second) return;
    notify_(warning(fmt::format(
        "the members of {} ran different code: it had changed when {} started{}", in_quotes(sweep),
        job.name,
        job.job_template->snapshot ? "" : "; snapshot = true would run them all from one copy")));
}

void CodeLog::tick() {
    for (CodeWatch::Verdict& verdict : watch_.advance()) {
        settle(std::move(verdict.attempt), verdict.version);
    }
}

void CodeLog::finish(bool is_in_haste) {
    for (CodeWatch::Verdict& verdict : watch_.finish()) {
        settle(std::move(verdict.attempt), verdict.version);
    }
    if (snapshots_.empty()) return;
    try {
        const std::vector<std::filesystem::path> left = unlink_snapshots(folder_, !is_in_haste);
        if (left.empty()) return;
        notify_(warning(
            fmt::format("{} of jobs with snapshot could not be moved out of the run's folder, such "
                        "as {}; keep that folder",
                        counted(left.size(), "output"), on_one_line(left.front().native()))));
    } catch (const std::runtime_error& error) {
        notify_(warning(fmt::format(
            "the outputs of jobs with snapshot stay in the run's folder: {}", error.what())));
    }
}

}  // namespace berth::runtime
