#include "launcher/commands/request.hpp"

namespace berth::launcher {

ExitStatus retry_command(const Arguments& arguments) {
    const CommandLine line(
        {"retry",
         "DIR JOB...",
         "Queues again the failed and cancelled ones among those jobs or sweeps of the live run "
         "in\n"
         "DIR, each with all its retries. Jobs that were skipped for their sake come back too.",
         {{"all", nullptr, "retry every job that has failed"}, format_option},
         "berth retry exp1 resnet"},
        arguments);
    const std::vector<std::string>& operands = line.operands();
    if (operands.empty()) line.reject("name the run's folder");
    if ((operands.size() > 1) == line.has("all")) {
        line.reject("after the run's folder, either name the jobs to retry or give --all");
    }
    const Format format = line.format();
    const runtime::RetryRequest request{{operands.begin() + 1, operands.end()}};
    print_reply(send_request(operands.front(), request, "run it again with --retry-failed"),
                format);
    return ExitStatus::done;
}

}  // namespace berth::launcher
