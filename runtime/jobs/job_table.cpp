#include "runtime/jobs/job_table.hpp"

#include <algorithm>
#include <cmath>

#include "record/folder/run_folder.hpp"
#include "runtime/jobs/fingerprint.hpp"

namespace berth::runtime {
namespace {

/// Numbers a sweep's values, so that the scheduler can see which members share one.
class ValueNumbers {
public:
    std::vector<std::uint32_t> point_of(const JobSpec& job) {
        std::vector<std::uint32_t> point;
        if (job.is_numbered) return point;
        for (const std::string& value : job.values) {
            const auto next = static_cast<std::uint32_t>(numbers_.size());
            point.push_back(numbers_.try_emplace(value, next).first->second);
        }
        return point;
    }

private:
    std::map<std::string_view, std::uint32_t> numbers_;
};

bool may_wait_for_others(const JobTemplate& job) {
    return !job.after.empty() || !job.after_any.empty() || !job.member_references.empty();
}

}  // namespace

JobTable::JobTable(const record::RunState& past) : recorded_jobs_(past.jobs.size()) {
    for (const record::JobHistory& job : past.jobs) {
        by_name_[job.row.name] =
            jobs_.add({.spec = {job.row.name},
                       .state = JobState::skipped,
                       .attempts = job.last_attempt ? job.last_attempt->attempt + 1 : 0,
                       .failures = job.row.failures,
                       .first_attempt = job.row.first_attempt,
                       .deadline = std::isfinite(job.row.deadline) ? job.row.deadline : never});
    }
}

JobId JobTable::add(JobSpec spec) {
    const auto [named, is_new] = by_name_.try_emplace(spec.name);
    if (is_new || index_of(named->second) < scheduled_jobs_) {
        // A job that takes the name of one that is over numbers its attempts on, to keep the logs.
        named->second = jobs_.add({.attempts = is_new ? 0 : jobs_[named->second].attempts});
    }
    Job& job = jobs_[named->second];
    assert(!job.is_given());
    job.kind = kind_of(spec.job_template);
    job.spec = std::move(spec);
    job.state = JobState::queued;
    kinds_[job.kind].members.push_back(named->second);
    return named->second;
}

void JobTable::open(const SharedTemplate& job_template) {
    kinds_[kind_of(job_template)].is_open = true;
}

KindId JobTable::kind_of(const SharedTemplate& job_template) {
    const auto [first, last] = kinds_by_name_.equal_range(job_template->name);
    for (auto entry = first; entry != last; ++entry) {
        if (kinds_[entry->second].job_template == job_template) return entry->second;
    }
    return kinds_by_name_.emplace(job_template->name, kinds_.add({job_template}))->second;
}

void JobTable::identify() {
    for (; identified_kinds_ < kinds_.size(); ++identified_kinds_) {
        JobKind& kind = kinds_[id_at<KindId>(identified_kinds_)];
        kind.fingerprint = fingerprint_of(*kind.job_template, hash_of_inputs(*kind.job_template));
    }
}

/// Of a member's own reference only the spelling counts, so that a new member changes no other.
std::uint64_t JobTable::hash_of_inputs(const JobTemplate& job) {
    const auto weight_of = [](Relation relation) { return relation == Relation::after ? 1U : 3U; };
    std::uint64_t sum = 0;
    for (const std::string& name : job.after) sum += hash_of_members(name);
    for (const std::string& name : job.after_any) {
        sum += weight_of(Relation::after_any) * hash_of_members(name);
    }
    for (const MemberReference& each : job.member_references) {
        if (each.relation == Relation::folder) continue;
        sum += weight_of(each.relation) * record::stable_hash(each.spelling);
    }
    return sum;
}

/// The hash is a sum, so that the order of a sweep's members does not count.
std::uint64_t JobTable::hash_of_members(const std::string& name) {
    const auto [known, is_new] = member_hashes_.try_emplace(name);
    if (!is_new) return known->second;
    for (const JobRange range : named(name)) {
        for (const JobId id : range) known->second += record::stable_hash(jobs_[id].spec.name);
    }
    return known->second;
}

void JobTable::fit(JobFitter& fitter) {
    identify();
    const auto is_to_run = [this](JobId id) { return jobs_[id].is_unfinished(); };
    const auto has_succeeded = [this](JobId id) { return jobs_[id].state == JobState::succeeded; };
    for (; fitted_kinds_ < kinds_.size(); ++fitted_kinds_) {
        JobKind& kind = kinds_[id_at<KindId>(fitted_kinds_)];
        if (kind.is_open || std::ranges::any_of(kind.members, is_to_run)) {
            kind.request = fitter.fit(*kind.job_template);
        } else if (!std::ranges::all_of(kind.members, has_succeeded) ||
                   may_wait_for_others(*kind.job_template)) {
            // A retry may run them again.
            kind.request = fitter.fit_if_possible(*kind.job_template);
        }
        if (!kind.request) continue;
        // Jobs that extend a sweep count against its limit.
        kind.request->sweep = kinds_by_name_.lower_bound(kind.job_template->name)->second;
        if (kind.request->max_parallel == 0) {
            kind.request->max_parallel =
                kinds_[kind.request->sweep].job_template->needs.request.max_parallel;
        }
    }
}

std::vector<JobRequest> JobTable::take_requests(const History& history, Time now) {
    const JobRange added{std::exchange(scheduled_jobs_, size()), size()};
    std::vector<JobRequest> requests(added.size());
    Prerequisites prerequisites(*this);
    std::map<KindId, ValueNumbers> numbers;
    for (const JobId id : added) {
        Job& job = jobs_[id];
        JobRequest& request = requests[index_of(id) - added.first];
        if (job.is_given()) {
            const JobTemplate& given = *job.spec.job_template;
            request = request_of(id);
            request.kind = job.kind;
            if (!job.spec.values.empty()) request.point = numbers[job.kind].point_of(job.spec);
            request.after = prerequisites.of(job.spec);
            if (!request.estimate) {
                request.estimate = history.estimate_for(job.spec, request.demand.slots);
            }
            job.estimate = request.estimate;
            // A duration counts from the leg that first had the job.
            if (job.deadline == never || request.deadline == never) {
                job.deadline = now + request.deadline;
            }
            job.deadline = given.needs.due.value_or(job.deadline);
            request.deadline = job.deadline - now;
        }
        request.past = {job.attempts, job.failures,
                        job.is_unfinished() ? std::nullopt : std::optional(job.state)};
    }
    return requests;
}

void JobTable::start_over(JobId id) {
    Job& job = jobs_[id];
    job.state = JobState::queued;
    job.failures = 0;
    set_attempts_aside(id);
}

void JobTable::set_class(KindId kind, ClassId job_class) {
    if (auto& request = kinds_[kind].request) request->job_class = job_class;
}

std::vector<std::string> JobTable::kind_names() const {
    std::vector<std::string> names;
    for (const JobKind& kind : kinds_) names.push_back(kind.job_template->name);
    return names;
}

const JobRequest& JobTable::request_of(JobId id) const {
    const JobKind& kind = kinds_[jobs_[id].kind];
    return kind.request ? *kind.request : kind.job_template->needs.request;
}

const Job* JobTable::given(const std::string& name) const {
    const auto entry = by_name_.find(name);
    return entry != by_name_.end() && jobs_[entry->second].is_given() ? &jobs_[entry->second]
                                                                      : nullptr;
}

std::vector<JobRange> JobTable::named(const std::string& name) const {
    if (given(name) != nullptr) return {JobRange::only(by_name_.at(name))};
    std::vector<JobId> members;
    const auto [first, last] = kinds_by_name_.equal_range(name);
    for (auto entry = first; entry != last; ++entry) {
        std::ranges::copy(kinds_[entry->second].members, std::back_inserter(members));
    }
    std::ranges::sort(members);
    std::vector<JobRange> ranges;
    for (const JobId id : members) {
        if (ranges.empty() || ranges.back().last != index_of(id)) {
            ranges.push_back(JobRange::only(id));
        }
        ranges.back().last = index_of(id) + 1;
    }
    return ranges;
}

const JobTemplate* JobTable::find(const std::string& name) const {
    if (const Job* job = given(name)) return job->spec.job_template.get();
    const auto [first, last] = kinds_by_name_.equal_range(name);
    for (auto entry = first; entry != last; ++entry) {
        const JobKind& kind = kinds_[entry->second];
        if (!kind.members.empty()) return kind.job_template.get();
    }
    return nullptr;
}

std::vector<JobSpec> JobTable::members_of(const std::string& sweep) const {
    std::vector<JobSpec> members;
    const auto [first, last] = kinds_by_name_.equal_range(sweep);
    for (auto entry = first; entry != last; ++entry) {
        const JobKind& kind = kinds_[entry->second];
        if (kind.is_open || kind.job_template->parameters.empty()) continue;
        for (const JobId id : kind.members) members.push_back(jobs_[id].spec);
    }
    return members;
}

std::string JobTable::folder_of(const std::string& name) const {
    const Job* job = given(name);
    return job != nullptr ? job->spec.folder() : record::folder_name(name);
}

std::vector<Prerequisite> Prerequisites::of(const JobSpec& job) {
    std::vector<Prerequisite> all;
    job.visit_awaited([&](const std::string& name, Relation relation) {
        const auto until = relation == Relation::after ? Prerequisite::Until::succeeded
                                                       : Prerequisite::Until::ended;
        const auto known = sweeps_.find(name);
        const std::vector<JobRange> ranges =
            known != sweeps_.end() ? known->second : jobs_->named(name);
        for (const JobRange range : ranges) all.emplace_back(range, until);
        if (ranges.size() != 1 || ranges.front().size() > 1) sweeps_.try_emplace(name, ranges);
    });
    return all;
}

}  // namespace berth::runtime
