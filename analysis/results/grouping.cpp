#include "analysis/results/grouping.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include <fmt/format.h>

#include "analysis/results/code_versions.hpp"
#include "base/errors.hpp"
#include "base/suggest.hpp"

namespace berth::analysis {
namespace {

bool spans_runs(const std::vector<Member>& members) {
    return !members.empty() && members.front().run != members.back().run;
}

/// Returns whether `over` names the runs themselves.
bool check_names(const std::vector<std::string>& over, const std::vector<Member>& members) {
    std::set<std::string_view> known;
    for (const Member& member : members) {
        for (const record::ParameterRow& row : member.job().parameters) known.insert(row.name);
    }
    bool names_runs = false;
    for (const std::string& name : over) {
        if (known.contains(name) || members.empty()) continue;
        if (name != over_runs) {
            throw InputError(fmt::format(
                "--over names {}, which is no parameter of these jobs; {}", in_quotes(name),
                known.empty() ? "they are in no sweep, so leave it out"
                              : suggest(name, {known.begin(), known.end()})));
        }
        names_runs = true;
    }
    return names_runs;
}

/// One run may spell 0.001 as another spells 1e-3. But a run that has both 3.1 and 3.10 means two
/// things by them, and then that parameter's values are compared as text.
class Spellings {
public:
    explicit Spellings(const std::vector<Member>& members) : are_several_(spans_runs(members)) {
        if (!are_several_) return;
        std::map<std::tuple<const RunCosts*, std::string_view, double>, std::string_view> seen;
        for (const Member& member : members) {
            for (const auto& [job, name, text] : member.job().parameters) {
                const std::optional<double> number = to_double(text);
                if (!number || std::isnan(*number)) continue;
                const auto first = seen.try_emplace({member.run, name, *number}, text).first;
                if (first->second != text) textual_.insert(name);
            }
        }
    }

    [[nodiscard]] std::string of(const std::string& name, const std::string& text) const {
        const auto number =
            are_several_ && !textual_.contains(name) ? to_double(text) : std::nullopt;
        return number ? fmt::to_string(*number) : text;
    }

private:
    bool are_several_;
    std::set<std::string> textual_;
};

enum class Repeats : std::uint8_t { none, alike, unlike };

/// Whether several runs finished a job with the same parameters.
Repeats repeats_in(const Group& group) {
    Repeats repeats = Repeats::none;
    if (!spans_runs(group.members)) return repeats;
    std::map<Parameters, const JobSummary*> firsts;
    for (const Member& member : group.members) {
        if (member.standing != Standing::finished) continue;
        const JobSummary& job = member.job();
        const auto [first, is_new] = firsts.try_emplace(job.values_by_name(), &job);
        if (is_new) continue;
        const JobSummary& other = *first->second;
        if (other.job.fingerprint != job.job.fingerprint ||
            code_versions_of(other) != code_versions_of(job)) {
            return Repeats::unlike;
        }
        repeats = Repeats::alike;
    }
    return repeats;
}

Grouping with_unlike_runs_apart(std::vector<Group> groups) {
    // One sweep is pooled or kept apart as a whole, or its rows could not be compared.
    std::set<std::string_view> unlike;
    std::set<std::string_view> alike;
    for (const Group& group : groups) {
        const Repeats repeats = repeats_in(group);
        if (repeats == Repeats::none) continue;
        (repeats == Repeats::unlike ? unlike : alike).insert(group.members.front().job().kind());
    }
    Grouping grouping{.has_repeats = !std::ranges::includes(unlike, alike),
                      .keeps_runs_apart = !unlike.empty()};
    for (Group& group : groups) {
        if (!unlike.contains(group.members.front().job().kind())) {
            grouping.groups.push_back(std::move(group));
            continue;
        }
        for (const RunCosts* run = nullptr; const Member& member : group.members) {
            if (std::exchange(run, member.run) != member.run) {
                grouping.groups.push_back({group.parameters});
            }
            grouping.groups.back().members.push_back(member);
        }
    }
    return grouping;
}

}  // namespace

Grouping group_over(const std::vector<std::string>& over, const std::vector<Member>& members) {
    std::vector<Group> groups;
    if (over.empty()) {
        groups.reserve(members.size());
        for (const Member& member : members) {
            groups.push_back({parameters_of(member.run->summary, member.id), {member}});
        }
        return {std::move(groups)};
    }
    const bool names_runs = check_names(over, members);
    const Spellings spellings(members);
    std::unordered_map<std::string, std::size_t> places;
    for (const Member& member : members) {
        Parameters parameters = parameters_of(member.run->summary, member.id);
        for (const std::string& name : over) parameters.erase(name);
        std::string key = member.job().kind();
        for (const auto& [name, text] : parameters) {
            key.append(1, '\0').append(name).append(1, '\0').append(spellings.of(name, text));
        }
        const auto [place, is_new] = places.try_emplace(std::move(key), groups.size());
        if (is_new) groups.push_back({std::move(parameters)});
        groups[place->second].members.push_back(member);
    }
    return names_runs ? Grouping{std::move(groups)} : with_unlike_runs_apart(std::move(groups));
}

}  // namespace berth::analysis
