#include "launcher/config/job_graph.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "policies/scheduling/dependencies.hpp"
#include "runtime/jobs/job_secrets.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_reference_bytes = std::size_t{256} << 20U;

/// "train" of "train-lr=0.1"; empty if the name is not like a member's.
std::string sweep_part_of(const std::string& name) {
    const std::size_t equals = name.find('=');
    const std::size_t hyphen = equals == std::string::npos ? equals : name.rfind('-', equals);
    return hyphen == std::string::npos ? "" : name.substr(0, hyphen);
}

/// A member's name has its parameters in alphabetical order, whatever the order in its sweep.
std::string with_sorted_parameters(const std::string& name) {
    const std::string sweep = sweep_part_of(name);
    if (sweep.empty()) return name;
    Words parts = split(std::string_view(name).substr(sweep.size() + 1), ",");
    std::ranges::sort(parts, {},
                      [](std::string_view part) { return part.substr(0, part.find('=')); });
    return fmt::format("{}-{}", sweep, fmt::join(parts, ","));
}

/// The first placeholder in `text` that is none of the job's parameters.
std::optional<std::string> stray_placeholder(const runtime::Template& text,
                                             const std::vector<std::string>& parameters) {
    for (const std::string& name : text.names) {
        if (std::ranges::count(parameters, name) == 0) return name;
    }
    return std::nullopt;
}

}  // namespace

runtime::SharedTemplate JobGraph::add_table(runtime::JobTemplate job_template,
                                            std::vector<JobReference> references,
                                            std::optional<JobReference> for_each) {
    if (for_each) job_template.for_each = for_each->name;
    return tables_
        .emplace_back(Table{std::make_shared<runtime::JobTemplate>(std::move(job_template)),
                            std::move(references), std::move(for_each), jobs_.size()})
        .job;
}

void JobGraph::add_job(std::vector<std::string> values, bool extends) {
    Table& table = tables_.back();
    if (table.job_count == 0) claim_name(table.job->name, extends);
    runtime::JobSpec job{.name = table.job->name,
                         .job_template = table.job,
                         .values = std::move(values),
                         .place = static_cast<std::uint32_t>(table.job_count++)};
    if (!job.values.empty()) {
        job.name += "-" + on_one_line(job.point());
        claim_name(job.name);
    }
    jobs_.push_back(std::move(job));
}

/// For the table that was added last.
void JobGraph::claim_name(const std::string& name, bool may_be_the_runs) {
    const Where& here = tables_.back().job->where;
    const runtime::JobTemplate* first = run_ != nullptr ? run_->find(name) : nullptr;
    if (first != nullptr && !may_be_the_runs) {
        const Where& there = first->where;
        here.reject(fmt::format(
            "duplicate job name {}: the run has one {}; rename this one", in_quotes(name),
            there.file.empty() ? "already"
                               : fmt::format("from line {} of {}", there.line, there.file)));
    }
    const auto [holder, is_new] = table_named_.try_emplace(name, tables_.size() - 1);
    if (is_new) return;
    here.reject(fmt::format("duplicate job name {}, first used on line {}; rename one of them",
                            in_quotes(name), tables_[holder->second].job->where.line));
}

const runtime::JobTemplate* JobGraph::find(const std::string& name) const {
    if (const auto own = table_named_.find(name); own != table_named_.end()) {
        return tables_[own->second].job.get();
    }
    return run_ != nullptr ? run_->find(name) : nullptr;
}

std::span<const runtime::JobSpec> JobGraph::jobs_of(const Table& table) const {
    return std::span(jobs_).subspan(table.first_job, table.job_count);
}

std::span<const runtime::JobSpec> JobGraph::members_of(const JobReference& sweep,
                                                       const std::string& job) {
    const runtime::JobTemplate* found = find(sweep.name);
    if (found == nullptr) reject_unknown(sweep, job);
    const auto reject = [&](std::string_view what, std::string_view remedy) {
        sweep.where.reject(fmt::format("job {} has for_each = {}, which is {}; {}", in_quotes(job),
                                       in_quotes(sweep.name), what, remedy));
    };
    if (found->name != sweep.name) {
        reject("one member, and not a sweep", "name its sweep, " + in_quotes(found->name));
    }
    if (found->parameters.empty()) {
        reject("one job, and not a sweep",
               fmt::format("give that job a sweep, or write after = [{}]", in_quotes(sweep.name)));
    }
    const auto own = table_named_.find(sweep.name);
    if (run_ == nullptr || run_->find(sweep.name) == nullptr) return jobs_of(tables_[own->second]);
    const auto [members, is_new] = sweeps_of_run_.try_emplace(sweep.name);
    if (is_new) members->second = run_->members_of(sweep.name);
    if (is_new && own != table_named_.end()) {
        // The file extends the run's sweep.
        std::ranges::copy(jobs_of(tables_[own->second]), std::back_inserter(members->second));
    }
    if (members->second.empty()) reject("not a sweep of a job file", "name one that is");
    return members->second;
}

std::vector<runtime::JobSpec> JobGraph::link() && {
    for (Table& table : tables_) link_table(table);
    reject_any_cycle();
    return std::move(jobs_);
}

void JobGraph::link_table(Table& table) {
    runtime::JobTemplate& job = *table.job;
    std::set<std::string_view> folders;
    for (const JobReference& reference : table.references) {
        const bool is_folder = reference.relation == runtime::Relation::folder;
        if (is_folder && !folders.insert(reference.name).second) continue;
        if (is_folder && follows(table, reference.name)) {
            add_by_member(table, reference, counterparts(table, reference));
        } else if (auto names = names_by_member(table, reference); !names.empty()) {
            add_by_member(table, reference, std::move(names));
        } else {
            note_use(table, reference, reference.name);
            if (is_folder) continue;
            (reference.relation == runtime::Relation::after ? job.after : job.after_any)
                .push_back(reference.name);
        }
    }
    if (!table.for_each) return;
    std::vector<std::string> names = counterparts(table, *table.for_each);
    // A job that names its counterpart in after_any asks to run however that ended.
    const auto awaits_them = [&](const runtime::MemberReference& other) {
        return other.relation != runtime::Relation::folder && other.names == names;
    };
    if (std::ranges::none_of(job.member_references, awaits_them)) {
        add_by_member(table, *table.for_each, std::move(names));
    }
}

/// Whether the sweep is in the table's for_each, or in that one's, and so on.
bool JobGraph::follows(const Table& table, const std::string& sweep) const {
    for (const runtime::JobTemplate* job = table.job.get();
         job != nullptr && !job->for_each.empty(); job = find(job->for_each)) {
        if (job->for_each == sweep) return true;
    }
    return false;
}

/// For each of the table's jobs, the member of a sweep whose values it has.
std::vector<std::string> JobGraph::counterparts(const Table& table, const JobReference& sweep) {
    std::span<const runtime::JobSpec> members = members_of(sweep, table.job->name);
    const std::vector<std::string>& parameters = members.front().job_template->parameters;
    std::vector<std::string> names;
    names.reserve(table.job_count);
    for (const runtime::JobSpec& job : jobs_of(table)) {
        std::vector<std::string> values;
        values.reserve(parameters.size());
        for (const std::string& name : parameters) {
            values.push_back(job.value_of(name).value_or(""));
        }
        // Jobs are in the order of the members that they follow, so one pass finds them all.
        members = {std::ranges::find(members, values, &runtime::JobSpec::values), members.end()};
        if (members.empty()) {
            sweep.where.reject(
                fmt::format("job {} follows no member of {}; name that member in full",
                            in_quotes(job.name), in_quotes(sweep.name)));
        }
        names.push_back(members.front().name);
    }
    return names;
}

/// The reference with each member's values in it; nothing if it takes none of them.
std::vector<std::string> JobGraph::names_by_member(const Table& table,
                                                   const JobReference& reference) const {
    const std::vector<std::string>& parameters = table.job->parameters;
    const std::array spellings{
        runtime::Template::parse(reference.name, parameters),
        runtime::Template::parse(with_sorted_parameters(reference.name), parameters)};
    if (spellings[0].names.empty() || has(reference.name)) return {};
    if (const auto stray = stray_placeholder(spellings[0], parameters)) {
        reference.where.reject(fmt::format(
            "job {} uses {{{}}} in {}, but that is not in its sweep; {}",
            in_quotes(table.job->name), *stray, in_quotes(reference.name),
            parameters.empty() ? "give it a sweep or a for_each, or name the whole sweep"
                               : suggest(*stray, Words(parameters.begin(), parameters.end()))));
    }
    const auto name_for = [&](const runtime::JobSpec& job, const runtime::Template& spelling) {
        return on_one_line(
            spelling.fill([&](std::string_view name) { return job.value_of(name).value_or(""); }));
    };
    std::vector<std::string> names;
    names.reserve(table.job_count);
    for (std::size_t bytes = 0; const runtime::JobSpec& job : jobs_of(table)) {
        std::string name = name_for(job, spellings[0]);
        if (!has(name)) {
            // A secret stands in a name under its alias.
            const runtime::JobSpec masked{"", job.job_template, runtime::public_values(job)};
            name = name_for(masked, spellings[0]);
            if (std::string sorted = name_for(masked, spellings[1]); has(sorted)) {
                name = std::move(sorted);
            }
        }
        require_room(table, reference, bytes += name.size());
        names.push_back(std::move(name));
    }
    return names;
}

void JobGraph::add_by_member(Table& table, const JobReference& reference,
                             std::vector<std::string> names) {
    for (const std::string& name : names) {
        note_use(table, reference, name);
        reference_bytes_ += sizeof(std::string) + name.size();
    }
    require_room(table, reference, 0);
    table.job->member_references.push_back({reference.relation, reference.name, std::move(names)});
}

void JobGraph::require_room(const Table& table, const JobReference& reference,
                            std::size_t more_bytes) const {
    if (reference_bytes_ + more_bytes <= most_reference_bytes) return;
    reference.where.reject(
        fmt::format("job {} takes the file past the limit of {} MiB for the names that members "
                    "refer to; sweep fewer values, or name whole sweeps",
                    in_quotes(table.job->name), most_reference_bytes >> 20U));
}

/// `name` is what the reference comes to for one of the table's jobs.
void JobGraph::note_use(Table& table, const JobReference& reference,
                        const std::string& name) const {
    if (const auto own = table_named_.find(name); own != table_named_.end()) {
        if (reference.relation == runtime::Relation::folder) return;
        table.awaited.try_emplace(own->second, reference.where);
    } else if (!has(name) && (!may_be_of_a_run_ || table_named_.contains(sweep_part_of(name)))) {
        reject_unknown({name, reference.where}, table.job->name);
    }
}

void JobGraph::reject_unknown(const JobReference& reference, const std::string& job) const {
    reference.where.reject(fmt::format("job {} refers to {}, but no job has that name; {}",
                                       in_quotes(job), in_quotes(reference.name),
                                       remedy_for(reference.name)));
}

std::string JobGraph::remedy_for(const std::string& unknown_name) const {
    const std::string sweep = sweep_part_of(unknown_name);
    if (const runtime::JobTemplate* found = find(sweep);
        found != nullptr && found->name == sweep && !found->parameters.empty()) {
        return fmt::format(
            "a member of {0} is named by all its values as they were typed, as in \"{1}-{2}=...\", "
            "and for_each = {0} follows each member",
            in_quotes(sweep), sweep, fmt::join(found->parameters, "=...,"));
    }
    std::vector<std::string> names =
        run_ != nullptr ? run_->kind_names() : std::vector<std::string>{};
    for (const Table& table : tables_) {
        if (table.job_count > 0) names.push_back(table.job->name);
    }
    if (names.empty()) return "add a [[job]] table for it";
    return suggest(unknown_name, Words(names.begin(), names.end()));
}

void JobGraph::reject_any_cycle() const {
    std::vector<std::vector<std::size_t>> edges(tables_.size());
    for (std::size_t i = 0; i < tables_.size(); ++i) {
        for (const auto& [other, where] : tables_[i].awaited) edges[i].push_back(other);
    }
    const std::vector<std::size_t> cycle = find_cycle(edges);
    if (cycle.empty()) return;
    std::vector<std::string> names;
    names.reserve(cycle.size());
    for (const std::size_t table : cycle) names.push_back(tables_[table].job->name);
    reject_cycle(tables_[cycle.front()].awaited.at(cycle[1 % cycle.size()]), "after", names);
}

}  // namespace berth::launcher
