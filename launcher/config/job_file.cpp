#include "launcher/config/job_file.hpp"

#include <algorithm>
#include <limits>
#include <set>
#include <span>

#include <fmt/format.h>

#include "base/text.hpp"
#include "launcher/config/hydra_calls.hpp"
#include "launcher/config/job_graph.hpp"
#include "launcher/config/job_template.hpp"
#include "launcher/config/launch_keys.hpp"
#include "launcher/config/limit_keys.hpp"
#include "launcher/config/script_calls.hpp"
#include "launcher/config/sharing_keys.hpp"
#include "launcher/config/site_section.hpp"
#include "launcher/config/sweep.hpp"
#include "policies/cluster/scores.hpp"
#include "policies/core/named.hpp"
#include "runtime/jobs/job_secrets.hpp"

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

/// The values that some member of the sweep keeps out of its name.
std::set<std::string> secrets_of(std::span<const runtime::JobSpec> members) {
    std::set<std::string> secrets;
    for (const runtime::JobSpec& member : members) {
        const std::vector<std::string> shown = runtime::public_values(member);
        for (std::size_t i = 0; i < shown.size(); ++i) {
            if (shown[i] != member.values[i]) secrets.insert(member.values[i]);
        }
    }
    return secrets;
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
          earlier_(&earlier),
          graph_(earlier.jobs, earlier.jobs == nullptr) {}

    void add(const JobSection& job, const std::vector<std::string>& verbatim_command = {}) {
        const std::optional<JobReference> for_each = read_for_each(job);
        // Only the run knows the parameters of its own sweep, so it checks this table.
        if (for_each && !graph_.has(for_each->name) && earlier_ != nullptr &&
            earlier_->jobs == nullptr) {
            return;
        }
        std::vector<std::string> placeholders = placeholders_in(job);
        std::ranges::sort(placeholders);
        const auto followed = for_each ? graph_.members_of(*for_each, job.name())
                                       : std::span<const runtime::JobSpec>();
        Sweep sweep = own_sweep_of(job, placeholders);
        if (for_each) sweep = Sweep(job, followed, sweep, room());
        file_.tally.add(job, sweep, placeholders);

        ParsedTemplate table = read_table(job, sweep.parameters(), verbatim_command);
        table.job_template.inherited_secrets = secrets_of(followed);
        read_use_of_service(job, table.job_template);
        graph_.add_table(std::move(table.job_template), std::move(table.references), for_each);
        const auto extends = job.find("extends");
        for (std::size_t i = 0; static_cast<double>(i) < sweep.size().points; ++i) {
            graph_.add_job(sweep.point(i), extends && extends->flag());
        }
    }

    void add_jobs(const Setting& root) {
        require_job_tables_within_limits(root);
        const auto defaults = root.find("defaults");
        if (defaults) require_job_keys(*defaults, "[defaults]");
        const auto jobs = root.find("job");
        std::vector<JobSection> tables;
        for (const Setting& job : jobs ? jobs->items() : std::vector<Setting>{}) {
            tables.emplace_back(job, defaults);
        }
        for (const std::size_t table : reading_order(tables)) add(tables[table]);
    }

    /// No job can refer to such a template.
    void add_open(const JobSection& job, const std::vector<std::string>& parameters) {
        auto [read, references] = read_table(job, parameters, {});
        file_.open_templates.push_back(
            graph_.add_table(std::move(read), std::move(references), std::nullopt));
    }

    /// The jobs that use the service are to have these variables.
    void offer_service(std::map<std::string, std::string> secrets) {
        service_secrets_ = std::move(secrets);
    }

    JobFile finish() {
        file_.jobs = std::move(graph_).link();
        return std::move(file_);
    }

private:
    [[nodiscard]] SweepSize room() const {
        return {most_jobs - file_.tally.jobs, most_name_bytes - file_.tally.name_bytes};
    }

    /// As part of the job's `env`, the token is kept out of the record like any of its secrets.
    void read_use_of_service(const JobSection& job, runtime::JobTemplate& read) const {
        const auto key = job.find("uses_service");
        if (!key || !key->flag()) return;
        if (service_secrets_.empty()) {
            job.reject(key->where(),
                       "has uses_service, but its file has no [service]; move it to the service's "
                       "file, and start that with berth serve");
        }
        read.needs.request.awaits_service = true;
        for (const auto& [name, value] : service_secrets_) read.env[name] = {value};
    }

    Sweep own_sweep_of(const JobSection& job, const std::vector<std::string>& placeholders) {
        const auto recorded = file_.csv_sweeps.find(job.name());
        if (recorded != file_.csv_sweeps.end() && job.find("sweep")) return recorded->second;
        Sweep sweep(job, placeholders, base_, room());
        if (earlier_ != nullptr && sweep.csv_bytes() > 0) {
            file_.csv_sweeps.try_emplace(job.name(), sweep);
        }
        return sweep;
    }

    ParsedTemplate read_table(const JobSection& job, const std::vector<std::string>& parameters,
                              const std::vector<std::string>& verbatim_command) {
        ParsedTemplate table = read_job_template(job, parameters, base_, verbatim_command);
        runtime::JobTemplate& read = table.job_template;
        spell_folders_for_hydra(read, hydra_apps_);
        // A lone command is run as it is, and has no other job to share Hydra's folder with.
        if (verbatim_command.empty()) give_hydra_the_job_folder(read, hydra_apps_);
        find_scripts_from_job_folder(read);
        read.where = job.where();
        // A built-in workload has no code of the user's.
        if (const auto key = job.find("snapshot")) read.snapshot = key->flag() && !read.workload;
        read.needs = read_needs(job, read);
        read_sharing_keys(job, read);
        read_deadline(job, zone_, read.needs);
        std::ranges::move(read_awaited(job), std::back_inserter(table.references));
        return table;
    }

    JobFile file_;
    std::filesystem::path base_;
    std::optional<TimeZone> zone_;
    const EarlierJobs* earlier_ = nullptr;
    JobGraph graph_{nullptr, false};
    HydraApps hydra_apps_;
    std::map<std::string, std::string> service_secrets_;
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
                         const std::filesystem::path& base,
                         std::map<std::string, std::string> secrets) {
    JobFileReader reader(file_with_site(root, base), base);
    reader.offer_service(std::move(secrets));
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
