#include "analysis/report/study_report.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/report/fields.hpp"
#include "analysis/results/parameters.hpp"
#include "analysis/text/missing_metric.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

const record::TrialRow* best_of(const StudySummary& study) {
    const record::TrialRow* best = nullptr;
    for (const record::TrialRow& trial : study.trials) {
        if (trial.state != TrialState::finished) continue;
        if (best == nullptr || study.row.loss_of(trial.value) < study.row.loss_of(best->value)) {
            best = &trial;
        }
    }
    return best;
}

/// Numbers as numbers.
Json parameter_fields(const RunSummary& run, const record::TrialRow& trial) {
    Json fields = Json::object();
    for (const auto& [name, text] : parameters_of(run, trial.job)) {
        const Json parsed = typed_value(text);
        fields[name] = parsed.is_number() ? parsed : Json(text);
    }
    return fields;
}

double spent_on(const StudySummary& study) {
    double spent = 0;
    for (const record::TrialRow& trial : study.trials) spent += trial.cost;
    return spent;
}

/// Nothing unless the cost comes from the meters. A study estimates what they miss, and ends
/// with its budget unspent when it cannot.
std::optional<EnergySource> source_of_cost(const RunCosts& costs, const record::StudyRow& study) {
    if (std::ranges::count(split("joules usd co2"), study.cost_unit) == 0) return std::nullopt;
    const bool is_spent = costs.summary.study && spent_on(*costs.summary.study) >= study.budget;
    if (std::isnan(costs.energy.missing_estimate.energy_kwh) && study.ending == "budget" &&
        !is_spent) {
        return EnergySource::missing;
    }
    Energy energy;
    for (const Charge& trial : costs.jobs) energy += trial.energy.total();
    return std::min(energy.source(), EnergySource::estimated);
}

std::string amount_in(const std::string& unit, double amount) {
    if (unit == "seconds") return duration(amount) + " of slots' time";
    if (unit == "joules") return joules(amount);
    if (unit == "usd") return dollars(amount) + " of electricity";
    if (unit == "cloud_usd") return dollars(amount) + " of cloud rent";
    return unit == "co2" ? mass(amount) + " CO2e" : rounded(amount) + " " + unit;
}

bool has_any_value(const StudySummary& study) {
    return std::ranges::any_of(study.trials,
                               [](const auto& one) { return !std::isnan(one.value); });
}

std::string why_it_stopped(const RunCosts& costs, const record::StudyRow& study) {
    if (source_of_cost(costs, study) == EnergySource::missing) {
        return "the energy of a meter could be neither read nor estimated";
    }
    const bool has_own_cost =
        std::ranges::count(split("seconds joules usd cloud_usd co2"), study.cost_unit) == 0;
    const bool has_a_value = costs.summary.study && has_any_value(*costs.summary.study);
    const std::map<std::string_view, std::string> reasons{
        {"budget", fmt::format("its budget of {} could pay for no more",
                               amount_in(study.cost_unit, study.budget))},
        {"trials", "it had run as many trials as it may"},
        {"price", "no further trial was worth its cost, at the price given"},
        {"exhausted", "it had tried every configuration"},
        {"cancelled", "it was cancelled"},
        {"failures", "its first trials all failed; see their logs"},
        {"silence",
         has_a_value
             ? "its first trials did not report their cost, " + study.cost_unit
             : fmt::format("its first trials did not report {}{}; {}", study.metric,
                           has_own_cost ? " and " + study.cost_unit : "", found_instead(study))}};
    const auto reason = reasons.find(study.ending);
    return reason == reasons.end() ? "" : reason->second;
}

/// The finished first, since the value of a trial that was stopped is that of an earlier epoch.
std::vector<const record::TrialRow*> trials_by_merit(const StudySummary& study) {
    std::vector<const record::TrialRow*> trials;
    trials.reserve(study.trials.size());
    for (const record::TrialRow& trial : study.trials) trials.push_back(&trial);
    std::ranges::stable_sort(trials, {}, [&](const record::TrialRow* trial) {
        const bool has_value = std::isfinite(trial->value);
        return std::tuple(trial->state != TrialState::finished, !has_value,
                          has_value ? study.row.loss_of(trial->value) : 0);
    });
    return trials;
}

std::string trials_text(const RunSummary& run, const StudySummary& study, std::size_t most) {
    constexpr std::size_t most_parameters_listed = 8;
    if (study.trials.empty()) return "";
    std::vector<std::string> names;
    for (const auto& [name, value] : run.jobs[study.trials.front().job].values_by_name()) {
        names.push_back(name);
    }
    std::ranges::stable_sort(names, std::greater{}, [&](const std::string& name) {
        const auto share = study.importances.find(name);
        return share == study.importances.end() || std::isnan(share->second) ? 0 : share->second;
    });
    names.resize(std::min(names.size(), most_parameters_listed));

    std::vector<std::string> headings{"trial", "state", ">" + study.row.metric, ">progress"};
    headings.insert(headings.end(), names.begin(), names.end());
    TextTable table(std::move(headings));
    const std::vector<const record::TrialRow*> trials = trials_by_merit(study);
    for (const record::TrialRow* trial : std::span(trials).first(std::min(trials.size(), most))) {
        std::vector<std::string> cells{run.jobs[trial->job].job.name,
                                       std::string(name_of(trial->state)),
                                       std::isnan(trial->value) ? "" : metric_value(trial->value),
                                       fmt::format("{:.10g}", trial->progress)};
        Parameters parameters = parameters_of(run, trial->job);
        for (const std::string& name : names) cells.push_back(parameters[name]);
        table.add(std::move(cells));
    }
    if (trials.size() <= most) return table.render() + "\n";
    return fmt::format("{}({} more; see berth results {})\n\n", table.render(),
                       trials.size() - most, shell_quote(run.path().string()));
}

}  // namespace

Json study_fields(const RunCosts& costs) {
    const RunSummary& run = costs.summary;
    if (!run.study) return nullptr;
    const StudySummary& study = *run.study;
    Json best;
    if (const record::TrialRow* trial = best_of(study)) {
        best = {{"value", trial->value},
                {"params", parameter_fields(run, *trial)},
                {"job", run.jobs[trial->job].job.name}};
    }
    Json results = Json::array();
    for (const record::TrialRow& trial : study.trials) {
        results.push_back({{"job", run.jobs[trial.job].job.name},
                           {"state", name_of(trial.state)},
                           {"value", trial.value},
                           {"progress", trial.progress},
                           {"cost", trial.cost},
                           {"params", parameter_fields(run, trial)}});
    }
    const auto source = source_of_cost(costs, study.row);
    const bool has_ended = !study.row.ending.empty();
    return {{"best", std::move(best)},
            {"trials", study.trials.size()},
            {"spent", spent_on(study)},
            {"spent_source", source ? Json(name_of(*source)) : Json()},
            {"cost", study.row.cost_unit},
            {"budget", study.row.budget},
            {"ending", has_ended ? Json(study.row.ending) : Json()},
            {"stopped_because", has_ended ? Json(why_it_stopped(costs, study.row)) : Json()},
            {"name", study.row.name},
            {"metric", study.row.metric},
            {"maximizes", study.row.maximizes != 0},
            {"result", name_of(study.row.result)},
            {"metrics_found", split(study.row.found)},
            {"method", study.row.method},
            {"early_stopping", study.row.early_stopping},
            {"importances", study.importances},
            {"results", std::move(results)}};
}

std::string study_text(const RunCosts& costs, std::size_t most_trials_listed) {
    const RunSummary& run = costs.summary;
    if (!run.study) return "";
    const StudySummary& study = *run.study;
    std::map<TrialState, std::size_t> counts;
    for (const record::TrialRow& trial : study.trials) ++counts[trial.state];
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [state, count] : counts) {
        parts.push_back(fmt::format("{} {}", count, name_of(state)));
    }
    const auto source = source_of_cost(costs, study.row);
    std::string text = trials_text(run, study, most_trials_listed);
    text += fmt::format(
        "The study spent {}{} on {}{}{}.\n", amount_in(study.row.cost_unit, spent_on(study)),
        source ? fmt::format(" ({})", name_of(*source)) : "", counted(study.trials.size(), "trial"),
        parts.empty() ? "" : ": ", fmt::join(parts, ", "));
    if (!study.row.ending.empty()) {
        text += fmt::format("It stopped because {}.\n", why_it_stopped(costs, study.row));
    }

    if (study.row.ending != "silence" && counts.contains(TrialState::silent) &&
        !has_any_value(study)) {
        text += fmt::format("Its trials did not report {}; {}.\n", study.row.metric,
                            found_instead(study.row));
    }

    const record::TrialRow* best = best_of(study);
    if (best == nullptr) return printable(text) + "No trial has finished.\n";
    text += fmt::format("The best is {}, with {}:\n", run.jobs[best->job].job.name,
                        metric(study.row.metric, best->value));
    TextTable table(
        {"  parameter", "value", study.importances.empty() ? "" : ">matters (estimated)"});
    for (const auto& [name, value] : parameters_of(run, best->job)) {
        const auto share = study.importances.find(name);
        table.add(
            {"  " + name, value,
             share == study.importances.end() ? "" : fmt::format("{:.0f}%", 100 * share->second)});
    }
    text += table.render();
    if (const auto file = run.folder.best_job(); exists(file)) {
        text += fmt::format("To run it: berth run {}\n", shell_quote(file.string()));
    }
    return printable(text);
}

std::string study_as_json(const Report& report) {
    Json fields = study_fields(report.runs.front());
    fields.update(report_fields(report));
    return json_text(fields);
}

}  // namespace berth::analysis
