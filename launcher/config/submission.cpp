#include "launcher/config/submission.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "launcher/config/job_file.hpp"
#include "launcher/config/toml_file.hpp"
#include "record/folder/folder_access.hpp"

namespace berth::launcher {
namespace {

/// [defaults], and each [[job]].
std::vector<Setting> job_tables_in(const Setting& root) {
    const auto jobs = root.find("job");
    std::vector<Setting> tables = jobs ? jobs->items() : std::vector<Setting>{};
    if (const auto defaults = root.find("defaults")) tables.push_back(*defaults);
    std::erase_if(tables, [](const Setting& table) { return !table.is_table(); });
    return tables;
}

/// For a table with `extends`. With other prerequisites, a resumed run could find the sweep waiting
/// for itself.
void require_same_sweep(const runtime::JobTemplate& more, const runtime::JobTemplate& first) {
    if (more.parameters.empty() || more.parameters != first.parameters) {
        more.reject("extends a job of the run, so both must sweep the same parameters");
    }
    if (more.after != first.after || more.after_any != first.after_any ||
        !more.member_references.empty()) {
        more.reject("extends a sweep of the run, so it must come after just what that does");
    }
}

}  // namespace

std::vector<SweepTable> sweep_tables_of(const record::SubmissionRow& source) {
    const TomlFile toml(source.file, source.text);
    std::vector<SweepTable> tables;
    for (const Setting& job : job_tables_in(toml.root())) {
        const auto sweep = job.find("sweep");
        const auto path = sweep && sweep->is_table() ? sweep->find("points") : sweep;
        if (!path || !path->is_text()) continue;
        tables.push_back({std::filesystem::path(source.folder) / path->text(), path->where()});
    }
    return tables;
}

mode_t withheld_by_submission(const record::SubmissionRow& source,
                              const std::vector<SweepTable>& tables,
                              const std::filesystem::path& folder) {
    const std::filesystem::path file = std::filesystem::path(source.file).filename();
    // Text from the command line has no file, whose mode could say that it is private.
    mode_t withheld = file.empty() ? record::writing_by_others
                                   : record::withheld_by(source.folder / file, folder);
    for (const SweepTable& table : tables) withheld |= record::withheld_by(table.path, folder);
    return withheld;
}

void require_plain_files(const std::vector<SweepTable>& tables) {
    for (const auto& [path, where] : tables) {
        if (std::error_code absent; is_other(path, absent)) {
            where.reject(
                "the sweep's table is a pipe or a device, which a live run cannot wait for; name a "
                "file");
        }
    }
}

std::vector<SweepTable> check_submission(const record::SubmissionRow& source) try {
    std::vector<SweepTable> tables = sweep_tables_of(source);
    require_plain_files(tables);
    // Whether a deadline has a time zone is for the run's own [site] to say.
    analysis::Site site;
    site.set("time_zone", {"UTC"});
    std::ignore = parse_added_job_file(source, {.zone = site.time_zone()});
    return tables;
} catch (const std::bad_alloc&) {
    throw InputError(fmt::format("{}: its jobs do not fit in memory; submit fewer at a time",
                                 on_one_line(source.file)));
}

record::SubmissionRow unnamed_submission_of(const OneCommand& command) {
    std::string words;
    for (const std::string& word : command.argv) {
        if (valid_utf8(word) != word) {
            throw InputError(fmt::format(
                "the argument {} is not UTF-8, as a job file must be; put the command in a script",
                in_quotes(word)));
        }
        words += (words.empty() ? "" : ", ") + toml_string(word);
    }
    return {"", std::filesystem::current_path(),
            fmt::format("[[job]]\ncommand = [{}]\nverbatim = true\n{}", words, command.keys)};
}

record::SubmissionRow with_name(record::SubmissionRow source, const std::string& name) {
    source.text += fmt::format("name = {}\n", toml_string(name));
    return source;
}

JobFileSubmissions::JobFileSubmissions(const JobFile& first, std::filesystem::path folder)
    : folder_(std::move(folder)), zone_(first.site.time_zone()), tally_(first.tally) {}

runtime::Submission JobFileSubmissions::read(const record::SubmissionRow& source,
                                             const runtime::JobTable& jobs) {
    const std::vector<SweepTable> tables = sweep_tables_of(source);
    require_plain_files(tables);
    JobFile file = parse(source, {}, jobs);
    return {std::move(file.jobs), withheld_by_submission(source, tables, folder_),
            text_of(file.csv_sweeps)};
}

std::vector<runtime::JobSpec> JobFileSubmissions::read_again(const record::SubmissionRow& source,
                                                             const std::string& expanded_sweeps,
                                                             const runtime::JobTable& jobs) {
    return parse(source, parse_expanded_sweeps(expanded_sweeps), jobs).jobs;
}

JobFile JobFileSubmissions::parse(const record::SubmissionRow& source, ExpandedSweeps recorded,
                                  const runtime::JobTable& jobs) {
    JobFile file = parse_added_job_file(source, {&jobs, tally_, zone_}, std::move(recorded));
    for (const runtime::JobSpec& job : file.jobs) {
        const runtime::JobTemplate* first =
            job.place == 0 ? jobs.find(job.job_template->name) : nullptr;
        if (first != nullptr) require_same_sweep(*job.job_template, *first);
    }
    tally_if_accepted_ = file.tally;
    return file;
}

}  // namespace berth::launcher
