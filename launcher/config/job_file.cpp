#include "launcher/config/job_file.hpp"

#include <algorithm>
#include <limits>
#include <span>

#include <fmt/format.h>

#include "base/text.hpp"
#include "launcher/config/job_template.hpp"
#include "launcher/config/launch_keys.hpp"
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

void read_deadline(const JobSection& job, const std::optional<TimeZone>& zone, JobEntry& entry) {
    const auto deadline = job.find("deadline");
    if (!deadline) return;
    entry.due = deadline->instant(zone);
    if (!entry.due) entry.request.deadline = deadline->positive_duration();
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

void read_hardware_needs(const JobSection& job, const runtime::JobTemplate& job_template,
                         JobEntry& entry) {
    entry.request.demand.slots_per_rank = std::max<std::size_t>(job_template.gpus_per_rank, 1);
    entry.request.demand.slots = job_template.ranks * entry.request.demand.slots_per_rank;
    entry.cores_per_rank = job_template.cores_per_rank;
    entry.needs_one_node = job_template.needs_one_node;
    entry.is_built_in = job_template.workload.has_value();
    entry.request.demand.shape = entry.is_built_in ? Shape::any : Shape::even;
    if (const auto shape = job.find("shape")) {
        entry.request.demand.shape =
            from_name<Shape>(shape->one_of({"even", "any"})).value_or(Shape::even);
    }

    entry.job_class = mixed_class;
    if (job_template.workload) {
        entry.job_class = job_template.workload == "collectives" ? memory_class : compute_class;
    }
    if (const auto job_class = job.find("class")) {
        entry.job_class = job_class->text();
        entry.class_where = job_class->where();
    }
    entry.request.class_is_guess = !job.find("class") && !entry.is_built_in;
    if (const auto device = job.find("device"); device && !names_device(device->text(), "cpu")) {
        entry.device = device->text();
    }
    if (job_template.gpus_per_rank == 0) entry.device = "cpu";
    if (const auto memory = job.find("memory")) entry.memory_bytes = memory->bytes();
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
    JobFileReader(JobFile earlier, std::filesystem::path base)
        : file_(std::move(earlier)), base_(std::move(base)), references_(file_.entries.size()) {
        use_time_zone_of(file_.site);
    }

    void use_time_zone_of(const analysis::Site& site) {
        if (auto zone = site.time_zone()) zone_ = std::move(zone);
    }

    void add(const JobSection& job, const std::vector<std::string>& verbatim_command = {}) {
        const std::size_t first = file_.list.jobs.size();
        std::vector<std::string> placeholders = placeholders_in(job);
        std::ranges::sort(placeholders);
        const Sweep sweep(job, placeholders, base_,
                          {static_cast<double>(most_jobs) - static_cast<double>(first),
                           most_name_bytes - file_.tally.name_bytes});
        file_.tally.add(job, sweep, placeholders);
        const JobRange members{first, first + static_cast<std::size_t>(sweep.size().points)};
        const auto shared = add_entry(job, members, sweep.parameters(), verbatim_command);
        const JobEntry& entry = file_.entries.back();
        for (std::size_t i = 0; i < members.size(); ++i) {
            runtime::JobSpec member{entry.name, shared, sweep.point(i)};
            if (!member.values.empty()) {
                member.name += "-" + on_one_line(member.point());
                claim_name(member.name, JobRange::only(id_at<JobId>(first + i)));
            }
            file_.list.jobs.add(std::move(member));
        }
    }

    void add_open(const JobSection& job, const std::vector<std::string>& parameters) {
        auto job_template = add_entry(job, {}, parameters, {});
        file_.entries.back().open_template = std::move(job_template);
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

    /// After every job that it may refer to.
    void add_pattern(const JobSection& job) {
        JobEntry entry{job.name(), job.where(), {}, read_request(job)};
        auto [job_template, folders] = read_job_template(
            job, {std::string(runtime::replica_host), std::string(runtime::replica_port)}, base_);
        read_hardware_needs(job, job_template, entry);
        for (const JobReference& folder : folders) std::ignore = look_up(folder, entry);
        for (const JobReference& earlier : read_after(job)) {
            entry.request.after.push_back(look_up(earlier, entry));
        }
        entry.open_template = std::make_shared<const runtime::JobTemplate>(std::move(job_template));
        file_.patterns.push_back(std::move(entry));
    }

    JobFile finish() {
        std::vector<std::vector<std::size_t>> waits_for(file_.entries.size());
        for (std::size_t i = 0; i < file_.entries.size(); ++i) {
            JobEntry& entry = file_.entries[i];
            for (const JobReference& folder : references_[i].folders) {
                std::ignore = look_up(folder, entry);
            }
            for (const JobReference& earlier : references_[i].after) {
                waits_for[i].push_back(
                    entry_of(entry.request.after.emplace_back(look_up(earlier, entry))));
            }
        }
        reject_cycle(find_cycle(waits_for));
        return std::move(file_);
    }

private:
    struct References {
        std::vector<JobReference> after;
        std::vector<JobReference> folders;
    };

    std::shared_ptr<const runtime::JobTemplate> add_entry(
        const JobSection& job, JobRange members, const std::vector<std::string>& parameters,
        const std::vector<std::string>& verbatim_command) {
        JobEntry& entry = file_.entries.emplace_back(
            JobEntry{job.name(), job.where(), members, read_request(job)});
        auto [job_template, folders] = read_job_template(job, parameters, base_, verbatim_command);
        read_deadline(job, zone_, entry);
        read_hardware_needs(job, job_template, entry);
        entry.request.kind = id_at<KindId>(file_.entries.size() - 1);
        references_.push_back({read_after(job), std::move(folders)});
        claim_name(entry.name, members);
        return std::make_shared<const runtime::JobTemplate>(std::move(job_template));
    }

    void claim_name(const std::string& name, JobRange jobs) {
        const auto [holder, is_new] = file_.list.by_name.emplace(name, jobs);
        if (is_new) return;
        const Where& here = file_.entries.back().where;
        const Where& first = file_.entries[entry_of(holder->second)].where;
        if (entry_of(holder->second) < earlier_entries_) {
            here.reject(fmt::format(
                "duplicate job name {}: the run has one from line {} of {}; rename this one",
                in_quotes(name), first.line, first.file));
        }
        here.reject(fmt::format("duplicate job name {}, first used on line {}; rename one of them",
                                in_quotes(name), first.line));
    }

    [[nodiscard]] std::size_t entry_of(JobRange jobs) const {
        const auto entry = std::ranges::partition_point(
            file_.entries, [&](const JobEntry& other) { return other.members.last <= jobs.first; });
        return static_cast<std::size_t>(entry - file_.entries.begin());
    }

    [[nodiscard]] JobRange look_up(const JobReference& reference, const JobEntry& from) const {
        const auto found = file_.list.by_name.find(reference.name);
        if (found != file_.list.by_name.end()) return found->second;
        Words names;
        for (const JobEntry& entry : file_.entries) names.push_back(entry.name);
        reference.where.reject(fmt::format("job {} refers to {}, but no job has that name; {}",
                                           in_quotes(from.name), in_quotes(reference.name),
                                           suggest(reference.name, names)));
    }

    void reject_cycle(const std::vector<std::size_t>& cycle) const {
        if (cycle.empty()) return;
        constexpr std::size_t most_named = 5;
        std::string path;
        for (const std::size_t entry : std::span(cycle).first(std::min(cycle.size(), most_named))) {
            path += in_quotes(file_.entries[entry].name) + " -> ";
        }
        if (cycle.size() > most_named) {
            path += fmt::format("{} more -> ", cycle.size() - most_named);
        }
        references_[cycle.front()].after.front().where.reject(
            fmt::format("after makes a cycle, in which each job waits for the next: {}{}; remove "
                        "one of these links",
                        path, in_quotes(file_.entries[cycle.front()].name)));
    }

    JobFile file_;
    std::filesystem::path base_;
    std::optional<TimeZone> zone_;
    std::vector<References> references_;
    std::size_t earlier_entries_ = file_.entries.size();
};

}  // namespace

void JobEntry::reject(std::string_view problem) const {
    where.reject(fmt::format("job {} {}", in_quotes(name), problem));
}

std::vector<std::string> JobFile::kind_names() const {
    std::vector<std::string> names;
    names.reserve(entries.size());
    for (const JobEntry& entry : entries) names.push_back(entry.name);
    return names;
}

record::SubmissionRow load_job_file(const std::filesystem::path& path) {
    std::string text = read_file_or_pipe(path, "a job file");
    // A pipe has no folder of its own.
    return {path,
            is_regular_file(path) ? canonical(absolute(path).parent_path())
                                  : std::filesystem::current_path(),
            std::move(text)};
}

JobFile parse_job_file(const record::SubmissionRow& source, std::optional<JobFile> earlier) {
    const TomlFile toml(source.file, source.text);
    const Setting root = root_of_job_file(toml);
    JobFileReader reader(earlier ? std::move(*earlier) : file_with_site(root, source.folder),
                         source.folder);
    if (const auto site = root.find("site"); site && earlier) {
        reader.use_time_zone_of(time_zone_in(*site));
    }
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
    for (const JobSection& variant : variants) reader.add_pattern(variant);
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
    JobFileReader reader({}, std::filesystem::current_path());
    reader.add(JobSection(toml.root(), std::nullopt), command.argv);
    return reader.finish();
}

}  // namespace berth::launcher
