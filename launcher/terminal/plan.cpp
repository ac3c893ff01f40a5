#include "launcher/terminal/plan.hpp"

#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "analysis/text/json.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "launcher/terminal/console.hpp"
#include "policies/core/named.hpp"
#include "policies/simulation/dry_run.hpp"
#include "record/rows/slot_row.hpp"

namespace berth::launcher {
namespace {

std::string slot_table(const Plan& plan) {
    std::vector<std::string> headings{"slot", "device", "cpus"};
    for (const ClassScores& scores : plan.model.scores) headings.push_back(">" + scores.name);
    headings.emplace_back("scores from");
    analysis::TextTable table(std::move(headings));
    for (const SlotId slot : plan.model.cluster.slots.ids()) {
        const record::SlotRow row = record::slot_row(plan.model.cluster, slot);
        std::vector<std::string> cells{plan.model.cluster.label(slot), row.device, row.cpus};
        for (const ClassScores& scores : plan.model.scores) {
            cells.push_back(fmt::format("{:.2f}", scores.of[slot]));
        }
        cells.emplace_back(name_of(plan.score_sources[slot]));
        table.add(std::move(cells));
    }
    return table.render();
}

/// Prints in blocks, as the plan of a million jobs is too long to hold or to write line by line.
class PlanOutput {
public:
    void add(std::string_view text) {
        constexpr std::size_t block_bytes = 65'536;
        block_ += text;
        if (block_.size() >= block_bytes) flush();
    }
    void flush() { print_result(std::exchange(block_, {})); }

private:
    std::string block_;
};

std::string wave_heading(const PlannedStart& planned) {
    if (planned.time == 0) return "\nWave 1 starts at once:\n";
    return fmt::format(
        "\nWave {}{}:\n", planned.wave,
        planned.wave <= 2 ? " (from here on simulated, from the jobs' estimates)" : "");
}

std::string jobs_in_no_wave(const Plan& plan, const IdVector<JobId, bool>& has_started) {
    std::size_t count = 0;
    std::string example;
    for (const JobId id : has_started.ids()) {
        std::string name = has_started[id] ? "" : plan.name_of(id);
        if (!name.empty() && count++ == 0) example = std::move(name);
    }
    if (count == 0) return "";
    return fmt::format(
        "\nIn no wave, as over already, too long for the time limit or waiting for one that "
        "is: {}, such as {}.\n",
        counted(count, "job"), example);
}

analysis::Json place_as_json(const Cluster& cluster, SlotId slot) {
    return {{"node", cluster.nodes[cluster.slots[slot].node].name},
            {"slot", cluster.slots[slot].number}};
}

analysis::Json slots_as_json(const Plan& plan) {
    const Cluster& cluster = plan.model.cluster;
    analysis::Json slots = analysis::Json::array();
    for (const SlotId id : cluster.slots.ids()) {
        const record::SlotRow row = record::slot_row(cluster, id);
        analysis::Json& slot = slots.emplace_back(place_as_json(cluster, id));
        slot["device"] = row.device;
        slot["uuid"] = row.is_gpu() ? analysis::Json(row.uuid) : analysis::Json();
        slot["cpus"] = row.cpus;
        for (const ClassScores& scores : plan.model.scores) {
            slot["scores"][scores.name] = scores.of[id];
        }
        slot["score_source"] = name_of(plan.score_sources[id]);
    }
    return slots;
}

analysis::Json start_as_json(const Plan& plan, const PlannedStart& planned) {
    const StartAttempt& start = planned.start;
    analysis::Json ranks = analysis::Json::array();
    for (const SlotId slot : start.slots) ranks.push_back(place_as_json(plan.model.cluster, slot));
    return {{"name", plan.name_of(start.job)},
            {"command", plan.command_of(start.job)},
            {"class", plan.model.scores[start.sensitivity.job_class].name},
            {"wave", planned.wave},
            {"ranks", std::move(ranks)},
            {"slowdown", start.slowdown},
            {"reason", start.reason}};
}

/// The value as it is written inside a document, with `margin` before each line but its first.
std::string nested_json(const analysis::Json& value, std::string_view margin) {
    std::string text = analysis::json_text(value);
    text.pop_back();
    std::string nested;
    for (const char letter : text) {
        nested += letter;
        if (letter == '\n') nested += margin;
    }
    return nested;
}

}  // namespace

void print_plan_as_text(const Plan& plan, std::vector<JobRequest> requests) {
    PlanOutput output;
    output.add("A score is a slot's time for a class of work over the median slot's.\n\n");
    output.add(slot_table(plan));
    IdVector<JobId, bool> has_started(requests.size());
    std::size_t shown_wave = 0;
    dry_run(plan.model, std::move(requests), plan.policy, [&](const PlannedStart& planned) {
        const StartAttempt& start = planned.start;
        has_started[start.job] = true;
        if (std::exchange(shown_wave, planned.wave) != planned.wave) {
            output.add(wave_heading(planned));
        }
        output.add(fmt::format("  {} on {}\n{}{}", plan.name_of(start.job),
                               analysis::slot_ranges(plan.model.cluster, start.slots),
                               analysis::indented(plan.command_of(start.job), "    $ "),
                               analysis::indented(start.reason, "    ")));
    });
    output.add(jobs_in_no_wave(plan, has_started));
    output.add("\nThis was a dry run: no job was started, and nothing was written.\n");
    output.flush();
}

void print_plan_as_json(const Plan& plan, std::vector<JobRequest> requests) {
    PlanOutput output;
    output.add("{\n  \"slots\": " + nested_json(slots_as_json(plan), "  ") + ",\n  \"jobs\": [");
    bool has_jobs = false;
    dry_run(plan.model, std::move(requests), plan.policy, [&](const PlannedStart& planned) {
        output.add(std::exchange(has_jobs, true) ? ",\n    " : "\n    ");
        output.add(nested_json(start_as_json(plan, planned), "    "));
    });
    output.add(has_jobs ? "\n  ]\n}\n" : "]\n}\n");
    output.flush();
}

}  // namespace berth::launcher
