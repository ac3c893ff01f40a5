#include "launcher/config/study_file.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/text.hpp"
#include "launcher/config/job_section.hpp"
#include "launcher/config/job_template.hpp"
#include "launcher/config/space_table.hpp"
#include "policies/core/named.hpp"

namespace berth::launcher {
namespace {

/// A trial that is being stopped still spends the budget.
constexpr Seconds grace_with_nothing_to_save = 2;

const Words& study_keys() {
    static const Words keys = split(
        "minimize maximize result cost budget trials price early_stopping progress length "
        "parallel");
    return keys;
}

double positive_number(const Setting& setting) {
    const double number = setting.number(-unlimited);
    if (number <= 0) setting.reject(fmt::format("is {}, but must be above 0", number));
    return number;
}

/// As a job would write it to its report.
std::string reported_key(const Setting& setting) {
    std::string key = setting.text();
    if (key.empty() || key.find_first_of("= \t\r\n") != std::string::npos) {
        setting.reject("must be a key that the job reports, such as \"loss\", with no space or =");
    }
    return key;
}

void read_goal(const Setting& table, record::StudyRow& row) {
    const auto least = table.find("minimize");
    const auto most = table.find("maximize");
    if (least && most) most->reject("cannot stand beside minimize; keep one of them");
    if (!least && !most) {
        table.where().reject("the study has no goal; add one, as in minimize = \"loss\"");
    }
    row.metric = reported_key(least ? *least : most.value_or(table));
    row.maximizes = most ? 1 : 0;
    if (const auto result = table.find("result")) row.result = result->choice<TrialResult>();
    const auto cost = table.find("cost");
    row.cost_unit = cost ? reported_key(*cost) : "seconds";
}

double loss_per_cost_in(const Setting& price) {
    const auto improvement = price.is_table() ? price.find("improvement") : std::nullopt;
    const auto cost = price.is_table() ? price.find("cost") : std::nullopt;
    if (!improvement || !cost) {
        price.reject(
            "must say what an improvement is worth, as in { improvement = 0.01, cost = 50 }");
    }
    price.allow_only({"improvement", "cost"}, "price");
    return positive_number(*improvement) / positive_number(*cost);
}

bool has_a_limit(const Setting& table) {
    return table.find("budget") || table.find("trials");
}

void read_rules(const Setting& table, runtime::StudySpec& study) {
    StudyRules& rules = study.rules;
    if (const auto budget = table.find("budget")) {
        const bool is_duration = study.row.cost_unit == "seconds" && budget->is_text();
        study.row.budget = rules.budget =
            is_duration ? budget->positive_duration() : positive_number(*budget);
    }
    rules.most_trials = most_jobs;
    if (const auto trials = table.find("trials")) {
        rules.most_trials = static_cast<std::size_t>(trials->whole_number(1));
        if (rules.most_trials > most_jobs) {
            trials->reject(fmt::format("must be {} or fewer", most_jobs));
        }
    }
    if (const auto price = table.find("price")) rules.loss_per_cost = loss_per_cost_in(*price);
    if (!has_a_limit(table) && !rules.loss_per_cost) {
        table.where().reject(
            "the study would never end; give it a budget, a number of trials or a price");
    }
    if (const auto method = table.find("early_stopping")) {
        rules.early_stopping = method->choice<EarlyStopping>();
    }
    study.row.early_stopping = name_of(rules.early_stopping);
    if (const auto key = table.find("progress")) study.progress_key = reported_key(*key);
    if (const auto length = table.find("length")) rules.length = positive_number(*length);
    if (const auto most = table.find("parallel")) study.most_at_once = most->whole_number(1);
}

void require_all_used(const Setting& space, const JobSection& job) {
    const std::vector<std::string> used = placeholders_in(job);
    for (const Setting& parameter : parameters_of_space(space)) {
        if (std::ranges::count(used, parameter.key()) > 0) continue;
        parameter.reject(fmt::format(
            "would change nothing, as the job has no {{{}}}; put that in its command, or remove it",
            parameter.key()));
    }
}

std::string job_table_of(const Setting& table, const JobSection& job,
                         const std::filesystem::path& base) {
    std::string text = fmt::format("[[job]]\nname = {}\n", toml_string(job.name()));
    for (const Setting& setting : table.entries()) {
        const std::string& key = setting.key();
        if (key == "name" || key == "cwd" || std::ranges::count(study_keys(), key) > 0) continue;
        text += fmt::format("{} = {}\n", key, setting.as_toml());
    }
    const auto own = table.find("cwd");
    const std::string cwd = own ? own->as_typed() : "";
    // One that starts with a folder's placeholder is absolute already.
    return text +
           fmt::format("cwd = {}\n",
                       toml_string(cwd.starts_with("{job_dir}") ? cwd : (base / cwd).string()));
}

std::string sweep_of_one(const runtime::JobSpec& job, const Space& space) {
    std::string text = "\n[job.sweep]\n";
    for (std::size_t i = 0; i < job.values.size(); ++i) {
        const Parameter& parameter = space.parameters[i];
        const bool is_bare = parameter.name.find('.') == std::string::npos;
        text += fmt::format("{} = [{}]\n", is_bare ? parameter.name : toml_string(parameter.name),
                            parameter.choices.empty() ? job.values[i] : toml_string(job.values[i]));
    }
    return text;
}

}  // namespace

StudyFile read_study_file(const std::filesystem::path& path) {
    const record::SubmissionRow source = load_job_file(path);
    const TomlFile toml(source.file, source.text);
    const Setting root = toml.root();
    const auto table = root.find("study");
    const auto space = root.find("space");
    if (const auto jobs = root.find("job")) {
        jobs->reject(
            "belongs in a job file, which is for berth run; a study file has [study] and [space]");
    }
    root.allow_only({"study", "space", "site", "budget"}, "the file's top level");
    if (!table) {
        root.where().reject("there is no [study]; add one, with a command and what to minimize");
    }
    if (!space) {
        root.where().reject("there is no [space]; add one, as in lr = { log = [1e-5, 1e-1] }");
    }

    const JobSection job = JobSection::of_trials(*table, study_keys());
    runtime::StudySpec study{.space = read_space(*space), .row = {.name = job.name()}};
    read_goal(*table, study.row);
    read_rules(*table, study);
    std::vector<std::string> names;
    names.reserve(study.space.size());
    for (const Parameter& parameter : study.space.parameters) names.push_back(parameter.name);
    JobFile jobs = open_job_file(root, job, names, source.folder);
    require_all_used(*space, job);

    runtime::JobTemplate trial = *jobs.open_templates.front();
    JobRequest& request = trial.needs.request;
    if (!job.sets("retries")) request.retries = 1;  // once may be the machine's fault
    if (!job.sets("grace") && !request.checkpoints) request.grace = grace_with_nothing_to_save;
    study.rules.can_pause = request.checkpoints;
    study.trial = jobs.open_templates.front() =
        std::make_shared<const runtime::JobTemplate>(std::move(trial));
    study.job_file_for = [text = job_table_of(*table, job, source.folder),
                          searched = study.space](const runtime::JobSpec& best) {
        return text + sweep_of_one(best, searched);
    };
    return {std::move(jobs), std::move(study), has_a_limit(*table)};
}

}  // namespace berth::launcher
