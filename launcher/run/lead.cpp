#include "launcher/run/lead.hpp"

#include <malloc.h>

#include <algorithm>

#include <fmt/format.h>

#include "analysis/report/formats.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "launcher/terminal/console.hpp"
#include "record/storage/run_watch.hpp"
#include "runtime/jobs/shell_command.hpp"
#include "runtime/workers/require_shared.hpp"

namespace berth::launcher {
namespace {

/// How far ahead rates are worked out, for budgets and holds.
constexpr Seconds longest_leg = seconds_per_year;

analysis::Pricing pricing_from(const analysis::Site& site, Time now) {
    analysis::Pricing pricing(site, {now, now + longest_leg});
    for (const std::string& warning : pricing.warnings) print_warning(warning);
    if (const auto gap = pricing.describe_gap({now, now + 1})) print_warning(*gap);
    return pricing;
}

/// The run's status, if there is no job for it to run or to skip.
std::optional<ExitStatus> status_if_over(const record::RunState& past,
                                         const std::vector<JobRequest>& requests) {
    if (past.legs.empty() || std::prev(past.legs.end())->state != record::LegState::finished) {
        return std::nullopt;
    }
    IdVector<JobId, JobState> states;
    for (const JobRequest& request : requests) {
        if (!request.past.outcome) return std::nullopt;
        states.add(*request.past.outcome);
    }
    return status_of(states);
}

[[noreturn]] void refuse_to_resume(const record::RunFolder& folder, std::string_view its_command) {
    const std::map<std::string_view, std::string_view> nouns{
        {"run", "a run of jobs"}, {"tune", "a study"}, {"serve", "a service"}};
    throw InputError(fmt::format("{}: holds {}; go on with it by berth {}, or give another --out",
                                 folder.root.string(), nouns.at(its_command), its_command));
}

void announce(const Leg& leg) {
    const auto over = static_cast<std::size_t>(std::ranges::count_if(
        leg.requests, [](const JobRequest& request) { return request.past.outcome.has_value(); }));
    const Cluster& cluster = leg.workers.cluster();
    const std::optional<Time>& limit = leg.options.time_limit;
    print_status(fmt::format(
        "berth: {} for {} on {}{}{}\n", counted(leg.requests.size() - over, "job"),
        analysis::describe_devices(cluster), counted(cluster.nodes.size(), "node"),
        limit ? ", within " + analysis::duration(std::max(0.0, *limit - leg.workers.now())) : "",
        over > 0 ? fmt::format("; {} ended before the run was resumed", over) : ""));
    if (leg.options.command && over == 0 && !leg.options.is_dry_run) {
        print_status(where_output_goes(leg.options, leg.requests.front().past.attempts));
    }
}

}  // namespace

ExitStatus lead(const RunOptions& options, JobFile jobs, runtime::WorkerPool& workers,
                Client* client) {
    const record::RunFolder folder{options.out};
    Work work(options, std::move(jobs));
    const analysis::Pricing pricing = pricing_from(work.site(), workers.now());

    // A new run claims its folder last, so that bad input leaves none behind.
    const bool goes_on = options.resumes && folder.holds_a_run();
    record::RunState past;
    std::optional<runtime::RunLog> recorder;
    if (!goes_on) {
        folder.require_unused();
    } else if (options.is_dry_run) {
        past = record::RunWatch(folder).state();
    } else {
        recorder.emplace(folder, &past).flush();
        for (const std::string& warning : recorder->take_warnings()) print_warning(warning);
    }

    if (client != nullptr && goes_on) client->recall(folder, work);
    if (!past.legs.empty() && name_of(past.command) != options.verb) {
        refuse_to_resume(folder, name_of(past.command));
    }

    Leg leg{options, work, workers, pricing, work.prepare(workers, past), client};
    if (client != nullptr) {
        client->prepare(leg);
    } else {
        announce(leg);
    }
    if (options.is_dry_run) return dry_run_leg(leg);
    if (const auto status = status_if_over(past, leg.requests);
        status && recorder && client == nullptr) {
        workers.shut_down();
        recorder->finish();
        return *status;
    }
    Purse purse(work.budget(), work.site(), pricing, workers.cluster(),
                past.legs.empty() ? std::nullopt : std::optional(folder.root), workers.now());
    require_shared(folder, workers);
    runtime::RunLog& claimed = recorder ? *recorder : recorder.emplace(folder);
    return run_leg(leg, claimed, std::move(past), std::move(purse));
}

void show_report(const RunOptions& options, ExitStatus status,
                 std::string (*as_json)(const analysis::Report&)) try {
    if (options.is_dry_run) return;
#ifdef __GLIBC__
    malloc_trim(0);  // the report is as large as the run was, but in blocks of other sizes
#endif
    const record::RunFolder folder{options.out};
    std::vector<analysis::RunCosts> runs;
    runs.push_back(analysis::costs_of(record::RecordReader(folder.root)));
    const analysis::Report report(std::move(runs));
    if (options.format == Format::json) {
        print_result(as_json(report));
    } else {
        print_result(fmt::format(
            "\n{}\nRecord (HDF5): {}\nLogs:          {}\nThis report:   berth report {}\n",
            short_report(report), folder.record().string(), folder.logs().string(),
            shell_quote(folder.root.string())));
    }
    if (status != ExitStatus::stopped_early) return;
    const record::RunRow& leg = report.runs.front().summary.run;
    print_status(fmt::format("berth: {} To go on, run it again with {}--out {} --resume\n",
                             leg.note, stopped_for_its_budget(leg) ? "a larger budget and " : "",
                             shell_quote(folder.root.string())));
} catch (const std::exception& error) {
    // As on a full disk. How the jobs fared is still the status.
    print_warning(fmt::format("the report cannot be shown: {}", error.what()));
}

}  // namespace berth::launcher
