#include "analysis/report/study_report.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/report/fields.hpp"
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

std::map<std::string, std::string> parameters_of(const RunSummary& run,
                                                 const record::TrialRow& trial) {
    std::map<std::string, std::string> parameters = run.jobs[trial.job].values_by_name();
    for (const std::string_view name : split(trial.inactive)) parameters.erase(std::string(name));
    return parameters;
}

/// Numbers as numbers.
Json parameter_fields(const RunSummary& run, const record::TrialRow& trial) {
    Json fields = Json::object();
    for (const auto& [name, text] : parameters_of(run, trial)) {
        const Json parsed = Json::parse(text, nullptr, false);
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

std::string why_it_stopped(const RunCosts& costs, const record::StudyRow& study) {
    if (source_of_cost(costs, study) == EnergySource::missing) {
        return "the energy of a meter could be neither read nor estimated";
    }
    const bool has_own_cost =
        std::ranges::count(split("seconds joules usd cloud_usd co2"), study.cost_unit) == 0;
    const std::map<std::string_view, std::string> reasons{
        {"budget", fmt::format("its budget of {} could pay for no more",
                               amount_in(study.cost_unit, study.budget))},
        {"trials", "it had run as many trials as it may"},
        {"price", "no further trial was worth its cost, at the price given"},
        {"exhausted", "it had tried every configuration"},
        {"cancelled", "it was cancelled"},
        {"failures", "its first trials all failed; see their logs"},
        {"silence", fmt::format("its first trials did not report {0}{1}; have the job append a "
                                "line such as {0}=0.42 to $BERTH_REPORT",
                                study.metric, has_own_cost ? " and " + study.cost_unit : "")}};
    const auto reason = reasons.find(study.ending);
    return reason == reasons.end() ? "" : reason->second;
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
            {"method", study.row.method},
            {"early_stopping", study.row.early_stopping},
            {"importances", study.importances},
            {"results", std::move(results)}};
}

std::string study_text(const RunCosts& costs) {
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
    std::string text = fmt::format(
        "The study spent {}{} on {}{}{}.\n", amount_in(study.row.cost_unit, spent_on(study)),
        source ? fmt::format(" ({})", name_of(*source)) : "", counted(study.trials.size(), "trial"),
        parts.empty() ? "" : ": ", fmt::join(parts, ", "));
    if (!study.row.ending.empty()) {
        text += fmt::format("It stopped because {}.\n", why_it_stopped(costs, study.row));
    }

    const record::TrialRow* best = best_of(study);
    if (best == nullptr) return printable(text) + "No trial has finished.\n";
    text += fmt::format("The best is {}, with {}:\n", run.jobs[best->job].job.name,
                        metric(study.row.metric, best->value));
    TextTable table(
        {"  parameter", "value", study.importances.empty() ? "" : ">matters (estimated)"});
    for (const auto& [name, value] : parameters_of(run, *best)) {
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
