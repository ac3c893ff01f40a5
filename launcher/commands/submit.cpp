#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "base/token.hpp"
#include "launcher/commands/request.hpp"
#include "launcher/commands/run_options.hpp"
#include "launcher/config/job_file.hpp"
#include "launcher/config/submission.hpp"
#include "record/folder/folder_access.hpp"

namespace berth::launcher {
namespace {

/// A private file would close the owner's record to all who share the run, its sender included.
void require_fit_for_a_shared_run(const record::SubmissionRow& source,
                                  const std::vector<SweepTable>& tables,
                                  const record::RunFolder& folder) {
    const record::HeldFolder run(folder.root);
    if (!run || run.is_own() || access(folder.requests().c_str(), W_OK) != 0) return;
    if ((withheld_by_submission(source, tables, folder.root) & S_IRGRP) == 0) return;
    throw InputError(
        fmt::format("{}: it, or a table of its sweeps, is private, but the run is another user's "
                    "and is shared; "
                    "submit a file that all may read",
                    source.file));
}

Syntax submit_syntax() {
    return {
        "submit", "DIR FILE",
        "Adds the jobs of a job file to the live run in DIR: all of them, or on a fault none. "
        "They\n"
        "may come after its other jobs, and they get the run's environment, not this shell's.\n\n"
        "berth submit [options] DIR -- COMMAND adds one command, to be run in this folder with "
        "its\n"
        "arguments as they are, and prints its job's name.",
        with_job_options(
            {{"after", "JOB", "for -- COMMAND: a job or sweep that must succeed first; may repeat"},
             {"stdin", nullptr,
              "read the jobs from standard input, in place of FILE; unlike a pipe, that does not "
              "make the run private"},
             format_option}),
        "berth submit exp1 -- python eval.py"};
}

runtime::Reply submit_one_command(const CommandLine& line, Arguments argv) {
    if (line.operands().size() != 1 || line.has("stdin")) {
        line.reject("name the run's folder, and then a job file or a command, but not both");
    }
    OneCommand command = one_command_in(line, std::move(argv));
    std::string after;
    for (const std::string& name : line.every_text("after")) after += toml_string(name) + ", ";
    if (!after.empty()) command.keys += fmt::format("after = [{}]\n", after);

    const record::SubmissionRow unnamed = unnamed_submission_of(command);
    const record::SubmissionRow named = with_name(unnamed, command.name);
    // A job that is named after its program may come after another that was.
    std::ignore = check_submission(line.has("name") || after.empty()
                                       ? named
                                       : with_name(unnamed, command.name + "-" + new_token()));
    return send_request(line.operands().front(),
                        line.has("name")
                            ? runtime::Request(named)
                            : runtime::Request(runtime::UnnamedSubmission{unnamed, command.name}),
                        "start it with berth run --keep-open");
}

runtime::Reply submit_job_file(const CommandLine& line) {
    if (line.operands().size() != (line.has("stdin") ? 1U : 2U)) {
        line.reject("name the run's folder, and then one job file, or a command after --");
    }
    require_no_job_options(line);
    if (line.has("after")) line.reject("--after is for a command; in a job file, set it there");
    const std::string& folder = line.operands().front();
    record::SubmissionRow source =
        line.has("stdin") ? record::SubmissionRow{"", std::filesystem::current_path(),
                                                  read_file_or_pipe("/dev/stdin", "a job file")}
                          : load_job_file(line.operands().back());
    const std::vector<SweepTable> tables = check_submission(source);
    require_fit_for_a_shared_run(source, tables, record::RunFolder{folder});
    return send_request(folder, std::move(source),
                        "add the jobs to its job file, and run that with --resume");
}

}  // namespace

ExitStatus submit_command(const Arguments& arguments) {
    const auto dashes = std::ranges::find(arguments, "--");
    const CommandLine line(submit_syntax(), {arguments.begin(), dashes});
    const Format format = line.format();
    if (dashes == arguments.end()) {
        print_reply(submit_job_file(line), format);
        return ExitStatus::done;
    }
    runtime::Reply reply = submit_one_command(line, {dashes + 1, arguments.end()});
    // The bare name, for a script to pass to berth wait.
    if (format == Format::text) reply.text = reply.jobs.at(0);
    print_reply(reply, format);
    return ExitStatus::done;
}

}  // namespace berth::launcher
