#include "analysis/results/results.hpp"

#include <absl/strings/match.h>

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/costs/running_mean.hpp"
#include "analysis/results/code_versions.hpp"
#include "analysis/results/metric_order.hpp"
#include "base/errors.hpp"
#include "base/suggest.hpp"

namespace berth::analysis {
namespace {

/// Nothing unless there are studies, and all have the same.
std::optional<ResultsGoal> goal_of_studies(std::span<const RunCosts> runs) {
    std::optional<ResultsGoal> goal;
    for (const RunCosts& costs : runs) {
        if (!costs.summary.study) continue;
        const record::StudyRow& study = costs.summary.study->row;
        const ResultsGoal own{study.metric, study.maximizes != 0};
        if (goal && goal != own) return std::nullopt;
        goal = own;
    }
    return goal;
}

/// Returns the name as the jobs spell it, which may differ in case, as it may for a study. A live
/// run may yet give a metric, so there one that is lacking is only worth a note.
std::string find_among(const std::vector<KnownMetric>& known, const std::string& name,
                       std::span<const RunCosts> runs, std::vector<std::string>& notes) {
    if (std::ranges::count(known, name, &KnownMetric::name) > 0) return name;
    for (const KnownMetric& metric : known) {
        if (absl::EqualsIgnoreCase(metric.name, name)) return metric.name;
    }
    const bool is_live = std::ranges::any_of(runs, [](const RunCosts& costs) {
        return costs.summary.run.state == record::LegState::running;
    });
    const std::string remedy = suggest_metric(name, known);
    if (!is_live) {
        throw InputError(fmt::format("no job has the metric {}; {}", in_quotes(name), remedy));
    }
    notes.push_back(fmt::format("No job has the metric {} yet; {}.", in_quotes(name), remedy));
    return name;
}

/// Why a member does not count; empty if it does.
std::string_view reason_against(const Member& member, const ResultsQuery& query) {
    const bool is_finished = member.standing == Standing::finished;
    if (member.standing == Standing::failed || (!is_finished && !query.counts_unfinished)) {
        return member.state;
    }
    if (query.goal ? member.has_finite_value() : is_finished || !member.job().metrics.empty()) {
        return "";
    }
    if (member.value) return "not finite";
    return is_finished ? "without the metric" : member.state;
}

/// A mean is unknown unless every member that counts has the metric, so that `n` holds for it too.
double mean_of_shown(const std::string& metric, const std::vector<const Member*>& counting) {
    RunningMean mean;
    for (const Member* member : counting) {
        const JobMetric* last = member->job().metric(member->run->summary.find_metric(metric));
        mean.add(last == nullptr ? unknown : last->mean);
    }
    return mean.value;
}

void take_mean_and_sd(const std::vector<const Member*>& counting, ResultRow& row) {
    RunningMean mean;
    for (const Member* member : counting) mean.add(member->value.value_or(unknown));
    row.mean = mean.value;
    if (counting.size() < 2) return;
    double squares = 0;
    for (const Member* member : counting) {
        squares += std::pow(member->value.value_or(unknown) - row.mean, 2);
    }
    row.sd = std::sqrt(squares / static_cast<double>(counting.size() - 1));
}

void take_energy(ResultRow& row) {
    Charge charge;
    for (const Member& member : row.group.members) charge += member.run->jobs[member.id];
    row.energy_kwh = charge.footprint().energy_kwh;
    // Jobs that were charged by no meter take the run's label.
    const Charge& labelled = charge.has_energy() ? charge : row.group.members.front().run->total;
    row.energy_source = labelled.energy.total().source();
}

ResultRow row_of(Group group, const ResultsQuery& query, CodeVersions& code) {
    ResultRow row{std::move(group)};
    std::vector<const Member*> counting;
    RunningMean so_far;
    for (const Member& member : row.group.members) {
        const bool is_unfinished = member.standing == Standing::unfinished;
        if (const std::string_view reason = reason_against(member, query); !reason.empty()) {
            ++row.left_out[reason];
            if (is_unfinished && member.value) so_far.add(*member.value);
            continue;
        }
        counting.push_back(&member);
        if (is_unfinished) ++row.unfinished[member.state];
        code.add(member.job());
        for (std::string& version : code_versions_of(member.job())) {
            if (std::ranges::count(row.code, version) == 0) row.code.push_back(std::move(version));
        }
    }
    row.n = counting.size();
    row.so_far = so_far.value;
    take_mean_and_sd(counting, row);
    for (const std::string& metric : query.shown) {
        row.shown.push_back(mean_of_shown(metric, counting));
    }
    take_energy(row);
    return row;
}

/// Best first, and those with no such value last. Rows are large, so only their places are sorted.
void sort_by(double ResultRow::* value, const ResultsGoal& goal, std::vector<ResultRow>& rows) {
    std::vector<std::pair<double, std::size_t>> order;
    order.reserve(rows.size());
    for (const ResultRow& row : rows) {
        const double loss = goal.maximizes ? -(row.*value) : row.*value;
        order.emplace_back(std::isnan(loss) ? HUGE_VAL : loss, order.size());
    }
    std::ranges::sort(order);
    std::vector<ResultRow> sorted;
    sorted.reserve(rows.size());
    for (const auto& [loss, place] : order) sorted.push_back(std::move(rows[place]));
    rows = std::move(sorted);
}

void rank_rows(const ResultsGoal& goal, Results& results) {
    sort_by(&ResultRow::mean, goal, results.rows);
    sort_by(&ResultRow::so_far, goal, results.unranked);
    std::vector<ResultRow>& rows = results.rows;
    for (std::size_t i = 0; i < rows.size(); ++i) {
        rows[i].rank = i > 0 && rows[i].mean == rows[i - 1].mean ? rows[i - 1].rank : i + 1;
    }
}

void note_members(Results& results) {
    std::map<std::string_view, std::size_t> unfinished;
    std::map<std::string_view, std::size_t> left_out;
    for (const std::vector<ResultRow>* rows : {&results.rows, &results.unranked}) {
        for (const ResultRow& row : *rows) {
            for (const auto& [state, count] : row.unfinished) unfinished[state] += count;
            for (const auto& [reason, count] : row.left_out) left_out[reason] += count;
        }
    }
    if (!unfinished.empty()) {
        results.notes.push_back(
            fmt::format("Jobs that have not finished count with their values so far: {}.",
                        describe_counts(unfinished)));
    }
    if (!left_out.empty()) {
        results.notes.push_back(
            fmt::format("Jobs that do not count: {}.", describe_counts(left_out)));
    }
}

/// A metric of one step of a pipeline is not in the rows of another.
void note_empty_columns(Results& results) {
    for (std::size_t i = 0; i < results.query.shown.size() && !results.rows.empty(); ++i) {
        const auto lacks_it = [i](const ResultRow& row) { return std::isnan(row.shown[i]); };
        if (!std::ranges::all_of(results.rows, lacks_it)) continue;
        results.notes.push_back(fmt::format("No job that counts here has a value of {}.",
                                            on_one_line(results.query.shown[i])));
    }
}

void note_runs(const Grouping& grouping, std::vector<std::string>& notes) {
    if (grouping.has_repeats) {
        notes.emplace_back(
            "Some jobs were run in several of the runs, and each of those times adds to n.");
    }
    if (grouping.keeps_runs_apart) {
        notes.emplace_back(
            "Runs that have the same jobs with different code or settings have rows of their own; "
            "add --over run to pool them.");
    }
}

std::string hint_for(const std::vector<KnownMetric>& known, std::size_t shown) {
    if (known.empty()) return "No metric was found in what the jobs printed, wrote or reported.";
    const KnownMetric& first = known.front();
    const std::string name = shell_quote(on_one_line(first.name));
    std::string hint = "To rank them, add";
    if (first.better != Better::lower) hint += " --maximize " + name;
    if (first.better == Better::not_known) hint += " or";
    if (first.better != Better::higher) hint += " --minimize " + name;
    if (shown >= known.size()) return hint + ".";
    return fmt::format("{}. For --show, there are also {}.", hint,
                       list_metrics(std::span(known).subspan(shown)));
}

/// Fills in the metrics that the query leaves open, and returns those by which members are found.
std::vector<std::string> settle_metrics(std::span<const RunCosts> runs, std::size_t most_metrics,
                                        Results& results) {
    ResultsQuery& query = results.query;
    const std::vector<KnownMetric> known = metrics_in_order(runs);
    if (!query.goal) query.goal = goal_of_studies(runs);
    if (query.goal) query.goal->metric = find_among(known, query.goal->metric, runs, results.notes);
    for (std::string& name : query.shown) name = find_among(known, name, runs, results.notes);
    if (query.goal) return {query.goal->metric};
    if (query.taken == ValueTaken::best) {
        throw InputError("--result best needs to know what is best; add --maximize or --minimize");
    }
    if (!query.shown.empty()) return query.shown;
    for (const KnownMetric& metric : std::span(known).first(std::min(known.size(), most_metrics))) {
        query.shown.push_back(metric.name);
    }
    results.hint = hint_for(known, query.shown.size());
    return query.shown;
}

}  // namespace

const std::string& ResultRow::name() const {
    const Member& first = group.members.front();
    const bool is_one_trial = group.members.size() == 1 && first.run->summary.study;
    return is_one_trial ? first.job().job.name : first.job().kind();
}

std::vector<std::string> ResultRow::runs() const {
    std::vector<std::string> paths;
    for (const RunCosts* run = nullptr; const Member& member : group.members) {
        if (std::exchange(run, member.run) != member.run) {
            paths.push_back(member.run->summary.path().string());
        }
    }
    return paths;
}

Results results_of(std::span<const RunCosts> runs, ResultsQuery query, std::size_t most_metrics) {
    Results results{.query = std::move(query), .has_many_runs = runs.size() > 1};
    ResultsQuery& settled = results.query;
    const std::vector<std::string> metrics = settle_metrics(runs, most_metrics, results);
    results.is_decided_by_study = std::ranges::any_of(
        runs, [&](const RunCosts& costs) { return is_decided_by_study(costs.summary, settled); });

    const std::vector<Member> members = members_of(runs, settled, metrics);
    // Until a job has a result, values so far are all that there is to compare.
    settled.counts_unfinished |= std::ranges::none_of(
        members, [&](const Member& member) { return reason_against(member, settled).empty(); });

    Grouping grouping = group_over(settled.over, members);
    CodeVersions code;
    results.rows.reserve(grouping.groups.size());
    for (Group& group : grouping.groups) {
        ResultRow row = row_of(std::move(group), settled, code);
        (row.n > 0 || !settled.goal ? results.rows : results.unranked).push_back(std::move(row));
    }
    if (settled.goal) rank_rows(*settled.goal, results);

    note_members(results);
    note_runs(grouping, results.notes);
    note_empty_columns(results);
    results.has_mixed_code = code.are_mixed();
    if (results.has_mixed_code) {
        results.notes.push_back(fmt::format("These jobs ran different code: {}.", code.describe()));
    }
    results.rows.resize(std::min(results.rows.size(), settled.most_rows));
    results.unranked.resize(
        std::min(results.unranked.size(), settled.most_rows - results.rows.size()));
    return results;
}

std::string describe_counts(const std::map<std::string_view, std::size_t>& counts) {
    std::string text;
    for (const auto& [what, count] : counts) {
        text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, what);
    }
    return text;
}

}  // namespace berth::analysis
