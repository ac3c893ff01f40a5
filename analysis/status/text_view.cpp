#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/status/job_wait.hpp"
#include "analysis/status/views.hpp"
#include "analysis/text/batch_words.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

constexpr std::size_t bar_width = 12;

using Cells = std::vector<std::string>;

/// A table of which only the first rows may be shown.
struct Section {
    Cells headings;
    std::vector<Cells> rows;

    [[nodiscard]] std::string render(std::size_t most_rows) const {
        if (rows.empty() || most_rows == 0) return "";
        TextTable table(headings);
        const std::size_t shown = std::min(most_rows, rows.size());
        for (std::size_t i = 0; i < shown; ++i) table.add(rows[i]);
        return "\n" + table.render() +
               (shown < rows.size() ? fmt::format("... and {} more\n", rows.size() - shown) : "");
    }
};

std::size_t ended_count(const RunStatus& status) {
    return status.run.jobs.size() - status.count(JobState::running) -
           status.count(JobState::queued) - status.count(JobState::interrupted);
}

std::string counts_of(const RunStatus& status, std::initializer_list<JobState> states) {
    Cells parts;
    for (const JobState state : states) {
        const std::size_t count = status.count(state);
        if (count > 0) parts.push_back(fmt::format("{} {}", count, name_of(state)));
    }
    return fmt::to_string(fmt::join(parts, ", "));
}

std::string headline(const RunStatus& status, std::string_view title) {
    const record::RunRow& leg = status.leg;
    std::string text = fmt::format("{}: {}", on_one_line(title), name_of(status.phase));
    if (status.run.legs.empty()) return text + "\n";
    text += fmt::format(" {} {}", status.phase == Phase::running ? "for" : "after",
                        whole_duration(status.now - leg.start));
    if (status.run.legs.size() > 1) text += fmt::format(" of leg {}", status.run.legs.size());
    return text +
           (leg.note.empty() || status.phase == Phase::killed ? "" : ". " + on_one_line(leg.note)) +
           "\n";
}

std::string bar(const RunStatus& status) {
    const std::size_t all = std::max<std::size_t>(1, status.run.jobs.size());
    return fmt::format("[{:-<{}}]", std::string(bar_width * ended_count(status) / all, '#'),
                       bar_width);
}

struct Usage {
    std::size_t busy = 0;
    std::size_t idle = 0;
    std::size_t faulty = 0;
    std::size_t shared = 0;  ///< Of the busy ones.

    void add(const RunStatus& status, SlotId slot) {
        if (!status.run.slots[slot].fault.empty()) {
            ++faulty;
        } else {
            ++(status.tenants[slot].empty() ? idle : busy);
            if (status.tenants[slot].size() > 1) ++shared;
        }
    }
};

std::string slots_line(const RunStatus& status) {
    Usage usage;
    for (const SlotId slot : status.slots) usage.add(status, slot);
    return fmt::format("Slots  {} busy{}, {} idle{}\n", usage.busy,
                       usage.shared > 0 ? fmt::format(" ({} shared)", usage.shared) : "",
                       usage.idle,
                       usage.faulty > 0 ? fmt::format(", {} out of service", usage.faulty) : "");
}

std::string power_line(const Power& power) {
    if (std::isnan(power.watts)) return "Power  no reading\n";
    return fmt::format(
        "Power  {} W ({}{}){}\n", rounded(power.watts), power.source(),
        power.silent_meters > 0 ? "; without " + counted(power.silent_meters, "silent meter") : "",
        power.not_held_watts > 0
            ? fmt::format("; {} W more is not held", rounded(power.not_held_watts))
            : "");
}

std::string time_lines(const RunStatus& status) {
    const Seconds seconds = status.work_left.seconds.value_or(unknown);
    const std::size_t untimed = status.work_left.untimed_jobs;
    std::string text;
    if (!std::isnan(seconds)) {
        text = fmt::format(
            "Work   {} {} left (estimated{})\n", untimed > 0 ? "at least" : "about",
            whole_duration(seconds),
            untimed > 0 ? fmt::format("; {} of unknown length", counted(untimed, "job")) : "");
    } else if (untimed > 0 && status.goes_on() && !status.run.service) {
        text = "Work   of unknown length, with no estimate to go by\n";
    }
    if (const Seconds left = status.leg.time_limit - status.now;
        status.goes_on() && !std::isnan(left)) {
        text += fmt::format("Limit  {} left{}\n", whole_duration(left),
                            seconds > left ? ", which looks too little for the work" : "");
    }
    return text;
}

std::string summary(const RunStatus& status, std::string_view title) {
    std::string text = headline(status, title);
    if (!status.run.jobs.empty()) {
        text += fmt::format("Jobs   {} {}\n", bar(status), job_counts(status));
    }
    if (const auto& service = status.run.service; service && service->leg == status.leg.leg) {
        if (!service->failure.empty())
            text += fmt::format("Cause  {}\n", on_one_line(service->failure));
        if (service->batch_requests > 0) {
            text += fmt::format("Batch  {}\n",
                                batch_progress(*service, status.goes_on() ? status.now : unknown));
        }
    }
    if (status.goes_on()) text += slots_line(status) + power_line(status.power);
    return text + time_lines(status);
}

/// As in "node1:0-3 node2:0,2", with a count for the nodes past the first few.
std::string place_of(const record::RunState& run, const Slots& slots) {
    constexpr std::size_t most_nodes = 2;
    std::map<std::string_view, std::vector<int>> nodes;
    for (const SlotId slot : slots) nodes[run.slots[slot].node].push_back(run.slots[slot].number);
    Cells parts;
    for (const auto& [node, numbers] : nodes) {
        if (parts.size() == most_nodes) {
            parts.push_back(fmt::format("+{}", nodes.size() - most_nodes));
            break;
        }
        parts.push_back(fmt::format("{}:{}", node, number_ranges(numbers)));
    }
    return fmt::to_string(fmt::join(parts, " "));
}

std::string latest_of(const record::RunState& run, const record::JobHistory& job) {
    Cells parts;
    if (job.step) parts.push_back(fmt::format("step={}", *job.step));
    for (const auto& [number, value] : job.metrics) {
        parts.push_back(metric(run.metric_names[number].name, value));
    }
    return fmt::to_string(fmt::join(parts, " "));
}

Section running_jobs(const RunStatus& status) {
    Section section{{"Running", "On", ">For", ""}};
    for (const record::JobHistory& job : status.run.jobs) {
        if (job.row.state != JobState::running || !job.last_attempt) continue;
        section.rows.push_back({job.row.name, place_of(status.run, job.slots),
                                whole_duration(status.now - job.last_attempt->start),
                                latest_of(status.run, job)});
    }
    return section;
}

/// A sweep's members that wait for the same reason share a row, with the first one's estimate.
Section waiting_jobs(const RunStatus& status) {
    Section section{{"Waiting", "Because"}};
    std::map<std::pair<std::string_view, std::string>, std::pair<std::size_t, std::size_t>> groups;
    for (const record::JobHistory& job : status.run.jobs) {
        if (!waits(job)) continue;
        const JobWait wait = wait_of(status, job);
        const std::string& entry = job.row.sweep.empty() ? job.row.name : job.row.sweep;
        auto& [row, members] = groups[{entry, wait.text}];
        if (++members > 1) continue;
        row = section.rows.size();
        section.rows.push_back({job.row.name, wait.text + estimate_in(wait, status.now)});
    }
    for (const auto& [key, group] : groups) {
        const auto [row, members] = group;
        if (members > 1) section.rows[row][0] = fmt::format("{} ({} jobs)", key.first, members);
    }
    return section;
}

Section failed_jobs(const RunStatus& status) {
    Section section{{"Failed", "Because"}};
    for (const record::JobHistory& job : status.run.jobs) {
        if (job.row.state == JobState::failed && job.last_attempt) {
            section.rows.push_back({job.row.name, job.last_attempt->failure});
        }
    }
    return section;
}

Section shared_slots(const RunStatus& status) {
    constexpr std::size_t most_named = 4;
    Section section{{"Shared", "Tenants"}};
    for (const SlotId slot : status.slots) {
        const std::vector<JobId>& tenants = status.tenants[slot];
        if (tenants.size() < 2) continue;
        Cells names;
        for (const JobId job : std::span(tenants).first(std::min(tenants.size(), most_named))) {
            names.push_back(status.run.jobs[job].row.name);
        }
        const std::size_t rest = tenants.size() - names.size();
        if (rest > 0) names.push_back(fmt::format("and {} more", rest));
        section.rows.push_back(
            {place_of(status.run, {slot}), fmt::to_string(fmt::join(names, ", "))});
    }
    return section;
}

Section faulty_slots(const RunStatus& status) {
    std::map<std::string, Slots> by_fault;
    for (const SlotId slot : status.slots) {
        const std::string& fault = status.run.slots[slot].fault;
        if (!fault.empty()) by_fault[fault].push_back(slot);
    }
    Section section{{"Out of service", "Because"}};
    for (const auto& [fault, slots] : by_fault) {
        section.rows.push_back({place_of(status.run, slots), fault});
    }
    return section;
}

Section nodes(const RunStatus& status) {
    std::map<std::pair<std::string, std::string>, Usage> usages;
    for (const SlotId slot : status.slots) {
        const record::SlotRow& row = status.run.slots[slot];
        usages[{row.node, row.device}].add(status, slot);
    }
    Section section{{"Node", ">Busy", ">Idle", "Device"}};
    if (!status.goes_on() || usages.size() == 1) return section;
    for (const auto& [key, usage] : usages) {
        section.rows.push_back(
            {key.first, std::to_string(usage.busy), std::to_string(usage.idle), key.second});
    }
    return section;
}

/// The more important sections come first.
std::vector<Section> sections_of(const RunStatus& status) {
    std::vector<Section> sections;
    for (const auto make :
         {running_jobs, waiting_jobs, failed_jobs, faulty_slots, shared_slots, nodes}) {
        sections.push_back(make(status));
    }
    return sections;
}

std::string render(const std::vector<Section>& sections, std::size_t most_rows) {
    std::string text;
    for (const Section& section : sections) text += section.render(most_rows);
    return text;
}

std::size_t lines_in(const std::string& text) {
    return static_cast<std::size_t>(std::ranges::count(text, '\n'));
}

std::string cut_to(Screen screen, std::string_view text) {
    std::string kept;
    for (std::size_t row = 0; !text.empty() && (row == 0 || row < screen.rows); ++row) {
        const std::string_view line = text.substr(0, text.find('\n'));
        kept += cut_to_width(line, screen.columns);
        if (line.size() < text.size()) kept += '\n';
        text.remove_prefix(std::min(text.size(), line.size() + 1));
    }
    return kept;
}

}  // namespace

std::string job_counts(const RunStatus& status) {
    using enum JobState;
    const std::string ended = counts_of(status, {succeeded, failed, cancelled, skipped});
    const std::string open = counts_of(status, {running, queued, interrupted});
    return fmt::format("{} of {} ended{}{}", ended_count(status), status.run.jobs.size(),
                       ended.empty() ? "" : " (" + ended + ")", open.empty() ? "" : ", " + open);
}

std::string status_as_text(const RunStatus& status, std::string_view title,
                           std::size_t most_table_rows) {
    return summary(status, title) + render(sections_of(status), most_table_rows);
}

std::string closing_summary(const record::RunState& run, std::string_view folder) {
    const RunStatus status(run, false, run.last_moment);
    return fmt::format("{}Jobs   {}\n{}\nFor the time, energy and costs: berth report {}\n",
                       headline(status, folder), job_counts(status),
                       failed_jobs(status).render(usual_table_rows), folder);
}

std::string status_on_screen(const RunStatus& status, std::string_view title, Screen screen) {
    const std::string top = summary(status, title);
    std::vector<Section> sections = sections_of(status);
    const auto fits = [&](std::size_t rows) {
        return lines_in(top) + lines_in(render(sections, rows)) <= screen.rows;
    };
    while (!sections.empty() && !fits(2)) sections.pop_back();
    std::size_t rows = 2;
    while (rows < screen.rows && fits(rows + 1)) ++rows;
    return cut_to(screen, top + render(sections, rows));
}

}  // namespace berth::analysis
