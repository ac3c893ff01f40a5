#include "analysis/results/members.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "analysis/results/curves.hpp"
#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

std::unordered_set<std::string_view> sweeps_with(const std::vector<std::string>& metrics,
                                                 std::span<const RunCosts> runs) {
    std::unordered_set<std::string_view> sweeps;
    for (const RunCosts& costs : runs) {
        for (const std::string& metric : metrics) {
            const std::optional<std::size_t> name = costs.summary.find_metric(metric);
            std::string_view latest;
            for (const JobSummary& job : costs.summary.jobs) {
                if (job.kind() == latest || job.metric(name) == nullptr) continue;
                latest = job.kind();
                sweeps.insert(latest);
            }
        }
    }
    return sweeps;
}

void take_study_results(const RunSummary& run, std::span<Member> members) {
    for (Member& member : members) {
        const record::TrialRow* trial = run.trial_of(member.id);
        // A running trial's row is written less often than its metrics.
        const bool is_behind = trial == nullptr || trial->state == TrialState::running;
        if (!is_behind && !std::isnan(trial->value)) member.value = trial->value;
    }
}

void take_best_values(const RunSummary& run, const ResultsGoal& goal, std::span<Member> members) {
    const std::optional<std::size_t> name = run.find_metric(goal.metric);
    std::vector<WantedCurve> wanted;
    for (const Member& member : members) {
        if (member.value) wanted.push_back({member.id, member.job().metric(name)});
    }
    const std::vector<Curve> curves = read_curves(run, wanted, SIZE_MAX);
    auto curve = curves.begin();
    for (Member& member : members) {
        if (member.value) member.value = (curve++)->best(goal.maximizes);
    }
}

void take_values(const RunSummary& run, const ResultsQuery& query, std::span<Member> members) {
    if (!query.goal) return;
    const std::optional<std::size_t> name = run.find_metric(query.goal->metric);
    for (Member& member : members) {
        if (const JobMetric* metric = member.job().metric(name)) member.value = metric->mean;
    }
    if (is_decided_by_study(run, query)) take_study_results(run, members);
    if (query.taken == ValueTaken::best) take_best_values(run, *query.goal, members);
}

}  // namespace

Member member_of(const RunCosts& run, JobId id) {
    const JobState state = run.summary.jobs[id].job.state;
    Member member{&run, id, Standing::unfinished, name_of(state)};
    const record::TrialRow* trial = run.summary.trial_of(id);
    if (trial != nullptr && trial->state != TrialState::running) {
        member.state = name_of(trial->state);
        if (trial->state == TrialState::finished || trial->state == TrialState::silent) {
            member.standing = Standing::finished;
        }
        if (trial->state == TrialState::failed) member.standing = Standing::failed;
    } else if (state == JobState::succeeded) {
        member.standing = Standing::finished;
    } else if (state == JobState::failed) {
        member.standing = Standing::failed;
    }
    return member;
}

bool is_decided_by_study(const RunSummary& run, const ResultsQuery& query) {
    return run.study && !query.taken && query.goal && run.is_metric_of_study(query.goal->metric) &&
           query.goal->maximizes == (run.study->row.maximizes != 0);
}

std::vector<Member> members_of(std::span<const RunCosts> runs, const ResultsQuery& query,
                               const std::vector<std::string>& metrics) {
    const std::unordered_set<std::string_view> sweeps = sweeps_with(metrics, runs);
    std::vector<Member> members;
    for (const RunCosts& costs : runs) {
        const std::size_t first = members.size();
        for (const JobId id : costs.jobs.ids()) {
            if (sweeps.empty() || sweeps.contains(costs.summary.jobs[id].kind())) {
                members.push_back(member_of(costs, id));
            }
        }
        take_values(costs.summary, query, std::span(members).subspan(first));
    }
    return members;
}

}  // namespace berth::analysis
