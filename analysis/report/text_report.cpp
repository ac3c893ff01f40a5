#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/report/formats.hpp"
#include "analysis/report/service_report.hpp"
#include "analysis/report/study_report.hpp"
#include "analysis/report/text_parts.hpp"
#include "analysis/results/code_versions.hpp"
#include "analysis/results/metric_order.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

constexpr std::size_t most_metrics_shown = 4;
constexpr std::size_t most_jobs_in_short_report = 50;
constexpr std::size_t most_trials_in_short_report = 5;
constexpr std::size_t most_trials_listed_in_short_report = 20;

TextTable cost_table(std::string first_heading, std::string last_heading = "") {
    return TextTable({std::move(first_heading), "state", ">time", ">devices", "source", ">kWh",
                      ">CO2e", ">electricity", ">cloud low", ">cloud high",
                      std::move(last_heading)});
}

std::vector<std::string> cost_cells(std::string name, std::string_view state, const Charge& charge,
                                    double use = unknown) {
    const Footprint footprint = charge.footprint();
    return {std::move(name),
            std::string(state),
            duration(charge.seconds),
            joules(charge.device_joules()),
            std::string(name_of(charge.energy.total().source())),
            rounded(footprint.energy_kwh),
            mass(footprint.co2_kg),
            dollars(footprint.electricity_usd),
            dollars(charge.cloud.low_usd),
            dollars(charge.cloud.high_usd),
            std::isnan(use) ? "" : fmt::format("{:.0f}%", 100 * use)};
}

/// What is not held is not the run's to pay for, so its row has energy alone.
void add_not_held(const Charge& not_held, TextTable& table) {
    if (!not_held.has_energy()) return;
    table.add({"not held", "(apart)", "", joules(not_held.device_joules()),
               std::string(name_of(not_held.energy.total().source())),
               rounded(not_held.footprint().energy_kwh)});
}

std::string headline(const RunSummary& run) {
    std::map<JobState, std::size_t> in_state;
    for (const JobSummary& job : run.jobs) ++in_state[job.job.state];
    std::vector<std::string> counts;
    counts.reserve(in_state.size());
    for (const auto& [state, count] : in_state) {
        counts.push_back(fmt::format("{} {}", count, name_of(state)));
    }
    std::set<std::string> nodes;
    std::size_t slots = 0;
    for (const record::SlotRow& slot : run.slots) {
        if (slot.leg != run.run.leg) continue;
        nodes.insert(slot.node);
        ++slots;
    }
    return fmt::format(
        "{}: {} after {}{} on {} of {}. {}: {}.\n{}", on_one_line(run.record.string()),
        run.was_killed() ? "killed" : name_of(run.run.state), duration(run.seconds()),
        run.legs.size() > 1 ? fmt::format(" in {} legs, the last", run.legs.size()) : "",
        counted(slots, "slot"), counted(nodes.size(), "node"), counted(run.jobs.size(), "job"),
        fmt::join(counts, ", "), run.was_killed() ? "" : indented(run.run.note, ""));
}

std::string cost_table(const RunCosts& costs, JobRange shown) {
    const RunUse& use = costs.use;
    const char* const heading = use.has_gpus ? ">GPU use" : ">CPU use";
    TextTable table = cost_table("job", std::isnan(use.busy()) ? "" : heading);
    for (const JobId id : shown) {
        const JobSummary& job = costs.summary.jobs[id];
        const std::string_view state = name_of(job.job.state);
        table.add(job.attempts.empty()
                      ? std::vector{job.job.name, std::string(state)}
                      : cost_cells(job.job.name, state, costs.jobs[id],
                                   use.has_gpus ? use.jobs[id].gpu : use.jobs[id].cpu));
    }
    if (const JobRange rest{shown.last, costs.jobs.size()}; rest.size() > 0) {
        Charge sum;
        for (const JobId id : rest) sum += costs.jobs[id];
        table.add(cost_cells(fmt::format("({} more)", rest.size()), "", sum));
    }
    std::vector<std::string> idle = cost_cells("idle", "", costs.idle);
    idle[2].clear();
    idle.resize(idle.size() - 3);  // it has no time, rent or use of its own
    table.add(std::move(idle));
    table.add(cost_cells("total", "", costs.total, use.busy()));
    add_not_held(costs.not_held, table);
    return table.render();
}

/// `order` has the places of the run's metrics, those most worth showing first.
std::string last_reported(const RunSummary& run, const JobSummary& job,
                          const std::vector<std::optional<std::size_t>>& order) {
    std::vector<std::string> parts;
    const std::size_t shown = std::min(job.metrics.size(), most_metrics_shown);
    for (auto name = order.begin(); parts.size() < shown; ++name) {
        if (const JobMetric* last = job.metric(*name)) {
            parts.push_back(metric(run.metrics[last->name].name, last->of_lowest_rank));
        }
    }
    if (shown < job.metrics.size()) parts.emplace_back("...");
    return fmt::to_string(fmt::join(parts, " "));
}

std::string results(const RunCosts& costs, JobRange shown) {
    const RunSummary& run = costs.summary;
    std::vector<std::optional<std::size_t>> order;
    for (const KnownMetric& known : metrics_in_order({&costs, 1})) {
        order.push_back(run.find_metric(known.name));
    }
    TextTable table(
        {"job", ">ranks", ">steps", ">median step", ">in collectives", "last reported"});
    const auto time = [](const std::optional<Seconds>& seconds) {
        return seconds ? duration(*seconds) : "";
    };
    bool has_rows = false;
    for (const JobId id : shown) {
        const JobSummary& job = run.jobs[id];
        if (job.steps == 0 && job.metrics.empty()) continue;
        table.add({job.job.name, std::to_string(job.job.ranks), std::to_string(job.steps),
                   time(job.step_seconds), time(job.collective_seconds),
                   last_reported(run, job, order)});
        has_rows = true;
    }
    return has_rows ? "\n" + table.render() : "";
}

std::string failures(const RunSummary& run, std::size_t most_shown) {
    std::string text;
    std::size_t count = 0;
    for (const JobSummary& job : run.jobs) {
        const bool has_failed = job.job.state == JobState::failed && !job.attempts.empty();
        if ((!has_failed && job.job.state != JobState::skipped) || ++count > most_shown) continue;
        if (!has_failed) {
            text += indented(fmt::format("{} was skipped: {}", job.job.name, job.job.note), "");
            continue;
        }
        const record::AttemptRow& last = job.attempts.back();
        const auto failures =
            std::ranges::count_if(job.attempts, [&](const record::AttemptRow& one) {
                return one.state == JobState::failed && !job.job.is_superseded(one.attempt);
            });
        const std::string tries =
            failures > 1 ? fmt::format(" {} times, and the last time", failures) : ":";
        text += indented(fmt::format("{} failed{} {}", job.job.name, tries, last.failure), "") +
                indented(last.log_tail, "    | ");
        if (!last.log.empty()) text += indented((run.folder.root / last.log).string(), "    see ");
    }
    return text.empty() ? "" : "\n" + text;
}

std::string mixed_code(const RunSummary& run, std::size_t most_shown) {
    const std::vector<MixedCode> all = mixed_code_in(run);
    std::string text;
    for (const MixedCode& mixed : std::span(all).first(std::min(all.size(), most_shown))) {
        text += mixed.text + "\n";
    }
    return text.empty() ? "" : "\n" + text;
}

std::string slot_troubles(const RunSummary& run) {
    std::string text;
    for (const auto& [id, found] : run.slow_slots) {
        text += indented(
            fmt::format("Slot {}:{} turned slow {} into the run, with a {} score of {:.2f}",
                        run.slots[id].node, run.slots[id].number,
                        duration(found.time - run.run.start), found.job_class, found.score),
            "");
    }
    for (const record::SlotRow& slot : run.slots) {
        if (slot.fault.empty()) continue;
        text += indented(
            fmt::format("Slot {}:{} was set aside: {}", slot.node, slot.number, slot.fault), "");
    }
    return text.empty() ? "" : "\n" + text;
}

std::string parts_of_the_whole(const Report& report, std::size_t most_sweeps_shown) {
    const bool has_many_runs = report.runs.size() > 1;
    if (!has_many_runs && report.sweeps.empty() && report.wasted_attempts == 0) return "";
    TextTable table = cost_table(has_many_runs ? "project" : "of which");
    if (has_many_runs) {
        for (const RunCosts& costs : report.runs) {
            table.add(cost_cells(costs.summary.record.string(), name_of(costs.summary.run.state),
                                 costs.total));
        }
        table.add(cost_cells("total", "", report.total));
    }
    const std::string_view lead = has_many_runs ? "of which " : "";
    for (std::size_t i = 0; i < std::min(most_sweeps_shown, report.sweeps.size()); ++i) {
        const SweepTotal& sweep = report.sweeps[i];
        table.add(cost_cells(fmt::format("{}sweep {}", lead, sweep.name),
                             counted(sweep.jobs, "job"), sweep.charge));
    }
    if (report.wasted_attempts > 0) {
        table.add(cost_cells(fmt::format("{}wasted", lead),
                             counted(report.wasted_attempts, "attempt"), report.wasted));
    }
    return table.render() + "\n";
}

std::string advice_text(const std::vector<Advice>& all) {
    if (all.empty()) return "";
    std::string text = "\nHow could this have cost less?\n";
    for (std::size_t number = 0; const Advice& advice : all) {
        text += fmt::format("{}. {}{}:\n       {}\n   {}\n", ++number,
                            advice.run.empty() ? "" : advice.run + ": ", advice.finding,
                            fmt::join(advice.lines, "\n       "), advice.outcome);
    }
    return text;
}

std::string text_with(const Report& report, std::size_t most_jobs_shown,
                      std::size_t most_trials_listed) {
    const bool has_many_runs = report.runs.size() > 1;
    std::string text;
    for (const RunCosts& costs : report.runs) {
        const RunSummary& run = costs.summary;
        const JobRange shown{0, std::min(most_jobs_shown, run.jobs.size())};
        text += fmt::format("{}\n{}{}{}\n", headline(run), cost_table(costs, shown),
                            results(costs, shown) + mixed_code(run, most_jobs_shown),
                            failures(run, most_jobs_shown) + slot_troubles(run));
        if (has_many_runs) {
            text += assumptions_table(costs.assumptions) + study_text(costs, most_trials_listed) +
                    service_text(costs) + "\n";
        }
    }
    text += parts_of_the_whole(report, most_jobs_shown) +
            carbon_in_context(report.total.footprint().co2_kg, score_of(report));
    if (has_many_runs) return text + advice_text(report.advice);
    const RunCosts& only = report.runs.front();
    const std::string outcome = study_text(only, most_trials_listed) + service_text(only);
    return text + "\n" + assumptions_table(only.assumptions) +
           (outcome.empty() ? "" : "\n" + outcome) + advice_text(report.advice);
}

}  // namespace

std::string text_report(const Report& report) {
    return text_with(report, SIZE_MAX, SIZE_MAX);
}

std::string short_report(const Report& report) {
    const bool is_study = report.runs.front().summary.study.has_value();
    return text_with(report, is_study ? most_trials_in_short_report : most_jobs_in_short_report,
                     most_trials_listed_in_short_report);
}

}  // namespace berth::analysis
