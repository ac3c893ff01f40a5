#include <malloc.h>

#include <set>

#include "analysis/report/service_report.hpp"
#include "base/text.hpp"
#include "launcher/commands/as_coordinator.hpp"
#include "launcher/commands/run_leg.hpp"
#include "launcher/config/service_file.hpp"
#include "policies/mixing/batch_plan.hpp"
#include "record/folder/folder_access.hpp"
#include "runtime/batch/batch_feed.hpp"
#include "runtime/engine/serving/service.hpp"
#include "runtime/jobs/job_secrets.hpp"
#include "runtime/serving/http_front_end.hpp"
#include "runtime/serving/inference_handler.hpp"

namespace berth::launcher {
namespace {

Syntax serve_syntax() {
    return {
        "serve", "FILE",
        "Answers inference requests from replicas of a service file's variants, by the Open "
        "Inference\n"
        "Protocol or by OpenAI's API. Replicas are jobs like any other, so it starts as berth "
        "run does,\n"
        "and takes the same options. It runs until Ctrl-C, berth cancel --all, its duration, or "
        "the end\n"
        "of its batch or of the jobs that use it.",
        with_run_options(
            {{"duration", "DURATION", "close that long after it is ready"},
             {"batch", "REQUESTS", "answer a file in OpenAI's batch format into results.jsonl"}}),
        "mpirun berth serve service.toml --out service1"};
}

/// Many a change of command leaves the model as it was, so this is no error.
void warn_of_changed_commands(const runtime::ServiceSpec& service,
                              const runtime::ControllerContext& context) {
    std::set<std::string> earlier;
    for (const record::JobHistory& job : context.past.jobs) {
        if (job.is_replica) earlier.insert(job.row.command);
    }
    for (const runtime::VariantTable& table : service.tables) {
        earlier.erase(runtime::masked_command({table.replica->name, table.replica}));
    }
    if (earlier.empty()) return;
    context.notify(runtime::warning(
        "the results so far came from another command; if the model has changed, give another "
        "--out, or the results will be a mix. It was: " +
        on_one_line(*earlier.begin())));
}

/// Reading a large file takes long, so the workers are answered meanwhile.
std::shared_ptr<runtime::BatchFeed> open_batch(const std::filesystem::path& requests,
                                               runtime::ServiceSpec& service,
                                               const runtime::ControllerContext& context) {
    const std::filesystem::path results = context.folder.results();
    if (std::error_code unreadable; context.past.legs.empty() && exists(results, unreadable)) {
        Where{results.string()}.reject(
            "is of no run in that folder; move it, or give another --out");
    }
    std::shared_ptr<runtime::BatchFeed> feed;
    context.do_aside([&] {
        feed = std::make_shared<runtime::BatchFeed>(
            requests, results, service.setting,
            batch_shares(service.accuracies, service.goal.floor));
    });
    service.batch = {feed->requests(), feed->progress()};
    if (std::error_code unreadable; exists(results, unreadable))
        warn_of_changed_commands(service, context);
    return feed;
}

std::unique_ptr<runtime::FrontEnd> front_end_for(const std::shared_ptr<runtime::BatchFeed>& feed,
                                                 const runtime::ServiceSetting& given) {
    return std::make_unique<runtime::HttpFrontEnd>(
        given,
        [&](wire::EventLoop& loop, const runtime::ServiceSetting& setting,
            runtime::TrafficMeter& meter,
            const runtime::NotifyEvent& notify) -> std::unique_ptr<runtime::Handler> {
            if (setting.protocol == runtime::Protocol::openai) {
                return std::make_unique<runtime::LlmHandler>(loop, setting, meter, notify, feed);
            }
            return std::make_unique<runtime::InferenceHandler>(loop, setting, meter, notify);
        });
}

}  // namespace

ExitStatus serve_command(const Arguments& arguments) {
    const CommandLine line(serve_syntax(), arguments);
    if (line.operands().size() != 1) line.reject("name one service file");
    const RunOptions options = run_options_in(line, line.operands().front(), std::nullopt);
    const std::optional<Seconds> duration = line.duration("duration", 0);
    const std::optional<std::string> batch = line.text("batch");
#ifdef __GLIBC__
    mallopt(M_ARENA_MAX, 8);  // the front end must never wait for the planner's heap
#endif
    const auto coordinate = [&](runtime::Workers& workers, const runtime::Now& now) {
        ServiceFile file = read_service_file(options.job_file, {options.out}, batch.has_value());
        file.service.duration = duration.value_or(file.service.duration);
        const auto make_service = [&](const runtime::ControllerContext& context) {
            const auto feed = batch ? open_batch(*batch, file.service, context) : nullptr;
            return std::make_unique<runtime::Service>(std::move(file.service), context,
                                                      std::bind_front(front_end_for, feed));
        };
        return run_leg(
            {.kind = record::RunKind::serve,
             .file = std::move(file.jobs),
             .make_controller = make_service,
             .report_as_json = analysis::service_as_json,
             .withheld =
                 batch && !options.is_dry_run ? record::withheld_by(*batch, options.out) : 0},
            options, workers, now);
    };
    return as_coordinator(coordinate, options.heartbeat_timeout);
}

}  // namespace berth::launcher
