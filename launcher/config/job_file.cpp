#include "launcher/config/job_file.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <unordered_map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "launcher/config/job_template.hpp"
#include "launcher/config/launch_keys.hpp"
#include "launcher/config/limit_keys.hpp"
#include "launcher/config/site_section.hpp"
#include "launcher/config/sweep.hpp"
#include "policies/cluster/scores.hpp"
#include "policies/core/named.hpp"
#include "policies/scheduling/dependencies.hpp"

namespace berth::launcher {
namespace {

JobRequest read_request(const JobSection& job) {
    JobRequest request;
    if (const auto priority = job.find("priority")) {
        request.priority = priority->whole_number(std::numeric_limits<int>::min());
    }
    if (const auto retries = job.find("retries")) request.retries = retries->whole_number(0);
    if (const auto estimate = job.find("estimate")) {
        request.estimate = estimate->positive_duration();
    }
    if (const auto timeout = job.find("timeout")) request.timeout = timeout->positive_duration();
    if (const auto grace = job.find("grace")) request.grace = grace->duration();
    if (const auto checkpoints = job.find("checkpoints")) request.checkpoints = checkpoints->flag();
    return request;
}

void read_deadline(const JobSection& job, const std::optional<TimeZone>& zone,
                   runtime::JobNeeds& needs) {
    const auto deadline = job.find("deadline");
    if (!deadline) return;
    needs.due = deadline->instant(zone);
    if (!needs.due) needs.request.deadline = deadline->positive_duration();
}

std::vector<Allowance> read_budget(const Setting& table) {
    constexpr std::array<std::string_view, 4> keys{"kwh", "usd", "cloud_usd", "co2_kg"};
    table.allow_only({keys.begin(), keys.end()}, "[budget]");
    std::vector<Allowance> budget;
    for (std::size_t i = 0; i < keys.size(); ++i) {
        if (const auto amount = table.find(keys.at(i))) {
            budget.push_back({static_cast<Currency>(i), amount->number(0)});
        }
    }
    return budget;
}

runtime::JobNeeds read_needs(const JobSection& job, const runtime::JobTemplate& program) {
    runtime::JobNeeds needs{read_request(job)};
    Demand& demand = needs.request.demand;
    demand.slots_per_rank = std::max<std::size_t>(program.gpus_per_rank, 1);
    demand.slots = program.ranks * demand.slots_per_rank;
    demand.shape = program.workload ? Shape::any : Shape::even;
    if (const auto shape = job.find("shape")) {
        demand.shape = from_name<Shape>(shape->one_of({"even", "any"})).value_or(Shape::even);
    }
    if (program.workload) {
        needs.job_class = program.workload == "collectives" ? memory_class : compute_class;
    }
    if (const auto job_class = job.find("class")) {
        needs.job_class = job_class->text();
        needs.class_where = job_class->where();
    }
    needs.request.class_is_guess = !job.find("class") && !program.workload;
    if (const auto device = job.find("device"); device && !names_device(device->text(), "cpu")) {
        needs.device = device->text();
    }
    if (program.gpus_per_rank == 0) needs.device = "cpu";
    read_limit_keys(job, needs);
    return needs;
}

std::vector<JobReference> read_after(const JobSection& job) {
    std::vector<JobReference> names;
    const auto after = job.find("after");
    for (const Setting& item : after ? after->items() : std::vector<Setting>{}) {
        // [defaults] may make every job wait for one of them.
        if (job.sets("after") || item.word() != job.name()) {
            names.push_back({item.word(), item.where()});
        }
    }
    return names;
}

JobFile file_with_site(const Setting& root, const std::filesystem::path& base) {
    JobFile file;
    if (const auto site = root.find("site")) file.site = read_site(*site, base);
    if (const auto budget = root.find("budget")) file.budget = read_budget(*budget);
    return file;
}

Setting root_of_job_file(const TomlFile& toml) {
    const Setting root = toml.root();
    const auto jobs = root.find("job");
    if (const auto stray = root.find("command"); stray && !jobs) {
        stray->reject("belongs to a job; put a line with [[job]] above the job's keys");
    }
    for (const auto& [table, command] : {std::pair("study", "tune"), {"service", "serve"}}) {
        if (const auto other = root.find(table)) {
            other->reject(
                fmt::format("makes this a {} file; start it with berth {}", table, command));
        }
    }
    root.allow_only({"job", "defaults", "site", "budget"}, "the file's top level");
    if (!jobs || jobs->items().empty()) {
        root.where().reject("there are no jobs; add a [[job]] table with a name and a command");
    }
    return root;
}

class JobFileReader {
public:
    /// `file` has the settings that were read before any job.
    JobFileReader(JobFile file, std::filesystem::path base)
        : file_(std::move(file)), base_(std::move(base)), zone_(file_.site.time_zone()) {}

    JobFileReader(const EarlierJobs& earlier, std::filesystem::path base,
                  const std::optional<TimeZone>& zone, ExpandedSweeps recorded)
        : file_{.tally = earlier.tally, .csv_sweeps = std::move(recorded)},
          base_(std::move(base)),
          zone_(zone ? zone : earlier.zone),
          earlier_(&earlier) {}

    void add(const JobSection& job, const std::vector<std::string>& verbatim_command = {}) {
        std::vector<std::string> placeholders = placeholders_in(job);
        std::ranges::sort(placeholders);
        const Sweep sweep = sweep_of(job, placeholders);
        file_.tally.add(job, sweep, placeholders);
        const runtime::SharedTemplate shared = add_table(job, sweep.parameters(), verbatim_command);
        claim_name(shared->name);
        for (std::size_t i = 0; static_cast<double>(i) < sweep.size().points; ++i) {
            runtime::JobSpec member{shared->name, shared, sweep.point(i)};
            if (!member.values.empty()) {
                member.name += "-" + on_one_line(member.point());
                claim_name(member.name);
            }
            file_.jobs.push_back(std::move(member));
        }
    }

    void add_jobs(const Setting& root) {
        require_job_tables_within_limits(root);
        const auto defaults = root.find("defaults");
        if (defaults) require_job_keys(*defaults, "[defaults]");
        const auto jobs = root.find("job");
        for (const Setting& job : jobs ? jobs->items() : std::vector<Setting>{}) {
            add(JobSection(job, defaults));
        }
    }

    /// No job can refer to such a template.
    void add_open(const JobSection& job, const std::vector<std::string>& parameters) {
        file_.open_templates.push_back(add_table(job, parameters, {}));
    }

    JobFile finish() {
        std::vector<std::vector<std::size_t>> waits_for(tables_.size());
        for (std::size_t i = 0; i < tables_.size(); ++i) {
            const TableRead& table = tables_[i];
            for (const JobReference& folder : table.folders) std::ignore = look_up(folder, table);
            for (const JobReference& awaited : table.after) {
                if (const auto own = look_up(awaited, table)) waits_for[i].push_back(*own);
            }
        }
        reject_cycle(find_cycle(waits_for));
        return std::move(file_);
    }

private:
    struct TableRead {
        runtime::SharedTemplate job;
        std::vector<JobReference> after;
        std::vector<JobReference> folders;
    };

    Sweep sweep_of(const JobSection& job, const std::vector<std::string>& placeholders) {
        const auto recorded = file_.csv_sweeps.find(job.name());
        if (recorded != file_.csv_sweeps.end() && job.find("sweep")) return recorded->second;
        Sweep sweep(job, placeholders, base_,
                    {most_jobs - file_.tally.jobs, most_name_bytes - file_.tally.name_bytes});
        if (earlier_ != nullptr && sweep.csv_bytes() > 0) {
            file_.csv_sweeps.try_emplace(job.name(), sweep);
        }
        return sweep;
    }

    runtime::SharedTemplate add_table(const JobSection& job,
                                      const std::vector<std::string>& parameters,
                                      const std::vector<std::string>& verbatim_command) {
        auto [read, folders] = read_job_template(job, parameters, base_, verbatim_command);
        read.where = job.where();
        read.needs = read_needs(job, read);
        read_deadline(job, zone_, read.needs);
        std::vector<JobReference> after = read_after(job);
        for (const JobReference& awaited : after) read.after.push_back(awaited.name);
        return tables_
            .emplace_back(TableRead{std::make_shared<const runtime::JobTemplate>(std::move(read)),
                                    std::move(after), std::move(folders)})
            .job;
    }

    /// For the table that was added last.
    void claim_name(const std::string& name) {
        const Where& here = tables_.back().job->where;
        if (const runtime::JobTemplate* first =
                earlier_ != nullptr ? earlier_->find(name) : nullptr) {
            here.reject(fmt::format(
                "duplicate job name {}: the run has one from line {} of {}; rename this one",
                in_quotes(name), first->where.line, first->where.file));
        }
        const auto [holder, is_new] = table_named_.try_emplace(name, tables_.size() - 1);
        if (is_new) return;
        here.reject(fmt::format("duplicate job name {}, first used on line {}; rename one of them",
                                in_quotes(name), tables_[holder->second].job->where.line));
    }

    /// Nothing if the job is one of the earlier ones.
    [[nodiscard]] std::optional<std::size_t> look_up(const JobReference& reference,
                                                     const TableRead& from) const {
        if (const auto own = table_named_.find(reference.name); own != table_named_.end()) {
            return own->second;
        }
        if (earlier_ != nullptr && earlier_->find(reference.name) != nullptr) return std::nullopt;
        std::vector<std::string> names =
            earlier_ != nullptr ? earlier_->names() : std::vector<std::string>{};
        for (const TableRead& table : tables_) {
            if (table_named_.contains(table.job->name)) names.push_back(table.job->name);
        }
        reference.where.reject(fmt::format(
            "job {} refers to {}, but no job has that name; {}", in_quotes(from.job->name),
            in_quotes(reference.name), suggest(reference.name, Words(names.begin(), names.end()))));
    }

    void reject_cycle(const std::vector<std::size_t>& cycle) const {
        if (cycle.empty()) return;
        constexpr std::size_t most_named = 5;
        std::string path;
        for (const std::size_t table : std::span(cycle).first(std::min(cycle.size(), most_named))) {
            path += in_quotes(tables_[table].job->name) + " -> ";
        }
        if (cycle.size() > most_named) {
            path += fmt::format("{} more -> ", cycle.size() - most_named);
        }
        const TableRead& first = tables_[cycle.front()];
        first.after.front().where.reject(
            fmt::format("after makes a cycle, in which each job waits for the next: {}{}; remove "
                        "one of these links",
                        path, in_quotes(first.job->name)));
    }

    JobFile file_;
    std::filesystem::path base_;
    std::optional<TimeZone> zone_;
    const EarlierJobs* earlier_ = nullptr;
    std::vector<TableRead> tables_;
    std::unordered_map<std::string, std::size_t> table_named_;  ///< By a job's or a sweep's name.
};

}  // namespace

record::SubmissionRow load_job_file(const std::filesystem::path& path) {
    std::string text = read_file_or_pipe(path, "a job file");
    // A pipe has no folder of its own.
    return {path,
            is_regular_file(path) ? canonical(absolute(path).parent_path())
                                  : std::filesystem::current_path(),
            std::move(text)};
}

JobFile parse_added_job_file(const record::SubmissionRow& source, const EarlierJobs& earlier,
                             ExpandedSweeps recorded) {
    const TomlFile toml(source.file, source.text);
    const Setting root = root_of_job_file(toml);
    const auto site = root.find("site");
    JobFileReader reader(earlier, source.folder,
                         site ? time_zone_in(*site).time_zone() : std::nullopt,
                         std::move(recorded));
    reader.add_jobs(root);
    return reader.finish();
}

JobFile read_job_file(const std::filesystem::path& path,
                      const std::optional<std::string>& time_zone) {
    const record::SubmissionRow source = load_job_file(path);
    const TomlFile toml(source.file, source.text);
    const Setting root = root_of_job_file(toml);
    JobFile file = file_with_site(root, source.folder);
    if (time_zone) file.site.set("time_zone", {*time_zone, "--time-zone", "from the command line"});
    JobFileReader reader(std::move(file), source.folder);
    reader.add_jobs(root);
    return reader.finish();
}

JobFile service_job_file(const Setting& root, const std::vector<JobSection>& variants,
                         const std::filesystem::path& base) {
    JobFileReader reader(file_with_site(root, base), base);
    reader.add_jobs(root);
    const std::vector<std::string> address{std::string(runtime::replica_host),
                                           std::string(runtime::replica_port)};
    for (const JobSection& variant : variants) reader.add_open(variant, address);
    return reader.finish();
}

JobFile open_job_file(const Setting& root, const JobSection& job,
                      const std::vector<std::string>& parameters,
                      const std::filesystem::path& base) {
    JobFileReader reader(file_with_site(root, base), base);
    reader.add_open(job, parameters);
    return reader.finish();
}

JobFile job_file_for(const OneCommand& command) {
    const TomlFile toml("", fmt::format("name = {}\n{}", toml_string(command.name), command.keys));
    JobFileReader reader(JobFile{}, std::filesystem::current_path());
    reader.add(JobSection(toml.root(), std::nullopt), command.argv);
    return reader.finish();
}

}  // namespace berth::launcher
