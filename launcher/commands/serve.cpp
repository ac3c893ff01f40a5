#include <malloc.h>

#include "analysis/report/service_report.hpp"
#include "launcher/commands/as_coordinator.hpp"
#include "launcher/commands/run_leg.hpp"
#include "launcher/config/service_file.hpp"
#include "runtime/engine/serving/service.hpp"
#include "runtime/serving/http_front_end.hpp"

namespace berth::launcher {
namespace {

Syntax serve_syntax() {
    return {"serve", "FILE",
            "Answers inference requests from replicas of a service file's variants, by the Open "
            "Inference\n"
            "Protocol. Replicas are jobs like any other, so it starts as berth run does, and takes "
            "the same\n"
            "options. It runs until Ctrl-C, berth cancel --all, or its duration.",
            with_run_options({{"duration", "DURATION", "close that long after it is ready"}}),
            "mpirun berth serve service.toml --out service1"};
}

}  // namespace

ExitStatus serve_command(const Arguments& arguments) {
    const CommandLine line(serve_syntax(), arguments);
    if (line.operands().size() != 1) line.reject("name one service file");
    const RunOptions options = run_options_in(line, line.operands().front(), std::nullopt);
    const std::optional<Seconds> duration = line.duration("duration", 0);
#ifdef __GLIBC__
    mallopt(M_ARENA_MAX, 8);  // the front end must never wait for the planner's heap
#endif
    const auto coordinate = [&](runtime::Workers& workers, const runtime::Now& now) {
        ServiceFile file = read_service_file(options.job_file);
        file.service.duration = duration.value_or(file.service.duration);
        const auto listen = [](const runtime::ServiceSetting& setting) {
            return std::make_unique<runtime::HttpFrontEnd>(setting);
        };
        const auto make_service = [&](const runtime::ControllerContext& context) {
            return std::make_unique<runtime::Service>(std::move(file.service), context, listen);
        };
        return run_leg(
            {record::RunKind::serve, std::move(file.jobs), make_service, analysis::service_as_json},
            options, workers, now);
    };
    return as_coordinator(coordinate, options.heartbeat_timeout);
}

}  // namespace berth::launcher
