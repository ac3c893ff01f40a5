#include "launcher/terminal/plan.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/text/json.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "policies/core/named.hpp"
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

}  // namespace

std::string plan_as_text(const Plan& plan) {
    std::string text = "A score is a slot's time for a class of work over the median slot's.\n\n" +
                       slot_table(plan);
    std::size_t shown_wave = 0;
    for (const auto& [wave, start, time] : plan.starts) {
        if (std::exchange(shown_wave, wave) != wave) {
            text +=
                time == 0
                    ? "\nWave 1 starts at once:\n"
                    : fmt::format(
                          "\nWave {}{}:\n", wave,
                          wave <= 2 ? " (from here on simulated, from the jobs' estimates)" : "");
        }
        const runtime::JobSpec& job = plan.jobs.jobs[start.job];
        text += fmt::format("  {} on {}\n{}{}", job.name,
                            analysis::slot_ranges(plan.model.cluster, start.slots),
                            analysis::indented(job.command_text(), "    $ "),
                            analysis::indented(start.reason, "    "));
    }
    std::vector<bool> starts(plan.jobs.jobs.size());
    for (const auto& [wave, start, time] : plan.starts) starts[index_of(start.job)] = true;
    if (const auto first = std::ranges::find(starts, false); first != starts.end()) {
        text += fmt::format(
            "\nIn no wave, as over already, too long for the time limit or waiting for one that "
            "is: {}, such as {}.\n",
            counted(static_cast<std::size_t>(std::ranges::count(starts, false)), "job"),
            plan.jobs.jobs[id_at<JobId>(static_cast<std::size_t>(first - starts.begin()))].name);
    }
    return text + "\nThis was a dry run: no job was started, and nothing was written.\n";
}

std::string plan_as_json(const Plan& plan) {
    const Cluster& cluster = plan.model.cluster;
    const auto place_of = [&](SlotId slot) {
        return analysis::Json{{"node", cluster.nodes[cluster.slots[slot].node].name},
                              {"slot", cluster.slots[slot].number}};
    };
    analysis::Json slots = analysis::Json::array();
    for (const SlotId id : cluster.slots.ids()) {
        const record::SlotRow row = record::slot_row(cluster, id);
        analysis::Json& slot = slots.emplace_back(place_of(id));
        slot["device"] = row.device;
        slot["uuid"] = row.is_gpu() ? analysis::Json(row.uuid) : analysis::Json();
        slot["cpus"] = row.cpus;
        for (const ClassScores& scores : plan.model.scores) {
            slot["scores"][scores.name] = scores.of[id];
        }
        slot["score_source"] = name_of(plan.score_sources[id]);
    }
    analysis::Json jobs = analysis::Json::array();
    for (const auto& [wave, start, time] : plan.starts) {
        analysis::Json ranks = analysis::Json::array();
        for (const SlotId slot : start.slots) ranks.push_back(place_of(slot));
        const runtime::JobSpec& job = plan.jobs.jobs[start.job];
        jobs.push_back({{"name", job.name},
                        {"command", job.command_text()},
                        {"class", plan.model.scores[start.sensitivity.job_class].name},
                        {"wave", wave},
                        {"ranks", std::move(ranks)},
                        {"slowdown", start.slowdown},
                        {"reason", start.reason}});
    }
    return analysis::json_text({{"slots", std::move(slots)}, {"jobs", std::move(jobs)}});
}

}  // namespace berth::launcher
