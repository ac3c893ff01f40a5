#include <unistd.h>

#include <fmt/format.h>

#include "launcher/commands/request.hpp"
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

}  // namespace

ExitStatus submit_command(const Arguments& arguments) {
    const CommandLine line(
        {"submit",
         "DIR FILE",
         "Adds the jobs of a job file to the live run in DIR: all of them, or on a fault none. "
         "They\n"
         "may come after its other jobs, and they get the run's environment, not this shell's.",
         {format_option},
         "berth submit exp1 more.toml"},
        arguments);
    if (line.operands().size() != 2) line.reject("name the run's folder, and then one job file");
    const Format format = line.format();
    record::SubmissionRow source = load_job_file(line.operands()[1]);
    const std::vector<SweepTable> tables = check_submission(source);
    require_fit_for_a_shared_run(source, tables, record::RunFolder{line.operands()[0]});
    send_request(line.operands()[0], std::move(source), format,
                 "add the jobs to its job file, and run that with --resume");
    return ExitStatus::done;
}

}  // namespace berth::launcher
