#include "launcher/config/job_references.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/format.h>

#include "base/text.hpp"

namespace berth::launcher {
namespace {

/// [defaults] may make every job wait for one of them, or for a member of that one's sweep.
bool is_default_for_itself(const JobSection& job, const Setting& item) {
    const std::string name = item.word();
    return !job.sets(item.key()) && (name == job.name() || (name.starts_with(job.name() + "-") &&
                                                            name.find("={") != std::string::npos));
}

/// `line` has tables of which each follows the next, and the last follows `table`.
void reject_if_in_line(std::size_t table, const std::vector<std::size_t>& line,
                       std::span<const JobSection> tables, const Where& where) {
    std::vector<std::string> cycle;
    for (auto each = std::ranges::find(line, table); each != line.end(); ++each) {
        cycle.push_back(tables[*each].name());
    }
    if (!cycle.empty()) reject_cycle(where, "for_each", cycle);
}

}  // namespace

std::vector<JobReference> read_awaited(const JobSection& job) {
    std::vector<JobReference> references;
    for (const auto& [key, relation] : {std::pair("after", runtime::Relation::after),
                                        {"after_any", runtime::Relation::after_any}}) {
        const auto list = job.find(key);
        for (const Setting& item : list ? list->items() : std::vector<Setting>{}) {
            if (is_default_for_itself(job, item)) continue;
            references.push_back({item.word(), item.where(), relation});
        }
    }
    return references;
}

std::optional<JobReference> read_for_each(const JobSection& job) {
    const auto setting = job.find("for_each");
    if (!setting) return std::nullopt;
    const std::vector<Setting> names = setting->items();
    if (names.size() != 1 || names.front().is_table() || names.front().is_list()) {
        setting->reject(
            R"(must name one sweep, as in for_each = "train"; to vary more, give this job a sweep too)");
    }
    if (is_default_for_itself(job, names.front())) return std::nullopt;
    return JobReference{names.front().word(), setting->where(), runtime::Relation::after};
}

std::vector<std::size_t> reading_order(std::span<const JobSection> tables) {
    std::unordered_map<std::string_view, std::size_t> named;
    for (std::size_t i = 0; i < tables.size(); ++i) named.try_emplace(tables[i].name(), i);
    std::vector<std::size_t> order;
    std::vector<bool> is_seen(tables.size());
    std::vector<bool> lacks_its_sweep(tables.size());
    for (std::size_t first = 0; first < tables.size(); ++first) {
        // Each table of the line follows the next.
        std::vector<std::size_t> line;
        std::size_t at = first;
        while (!is_seen[at]) {
            is_seen[at] = true;
            const auto sweep = read_for_each(tables[line.emplace_back(at)]);
            const auto next = sweep ? named.find(sweep->name) : named.end();
            lacks_its_sweep[at] = sweep && next == named.end();
            if (!sweep || next == named.end()) break;
            at = next->second;
            if (is_seen[at]) reject_if_in_line(at, line, tables, sweep->where);
        }
        for (const std::size_t table : line) lacks_its_sweep[table] = lacks_its_sweep[at];
        order.insert(order.end(), line.rbegin(), line.rend());
    }
    // If the run lacks it too, the complaint can then draw on all the other names.
    std::ranges::stable_partition(order,
                                  [&](std::size_t table) { return !lacks_its_sweep[table]; });
    return order;
}

void reject_cycle(const Where& where, std::string_view key, std::span<const std::string> jobs) {
    constexpr std::size_t most_named = 5;
    std::string path;
    for (const std::string& job : jobs.first(std::min(jobs.size(), most_named))) {
        path += in_quotes(job) + " -> ";
    }
    if (jobs.size() > most_named) path += fmt::format("{} more -> ", jobs.size() - most_named);
    where.reject(fmt::format(
        "{} makes a cycle, in which each job waits for the next: {}{}; remove one of these links",
        key, path, in_quotes(jobs.front())));
}

bool comes_after_others(const JobSection& job) {
    return job.find("after") || job.find("after_any") || job.find("for_each");
}

}  // namespace berth::launcher
