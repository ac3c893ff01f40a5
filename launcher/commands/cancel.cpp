#include <algorithm>
#include <array>

#include "launcher/commands/request.hpp"

namespace berth::launcher {

ExitStatus cancel_command(const Arguments& arguments) {
    const CommandLine line(
        {"cancel",
         "DIR JOB...",
         "Cancels jobs, or whole sweeps, of the live run in DIR. One that is running gets its "
         "stop\n"
         "signal and its grace. Those that come after them are skipped.",
         {{"all", nullptr, "cancel every job, which ends the run"},
          {"drain", nullptr, "cancel none, but stop the run so that it can be resumed"},
          {"close", nullptr, "cancel none, but let a run that is kept open end after its jobs"},
          format_option},
         "berth cancel exp1 resnet"},
        arguments);
    const std::vector<std::string>& operands = line.operands();
    if (operands.empty()) line.reject("name the run's folder");
    const std::array choices{operands.size() > 1, line.has("all"), line.has("drain"),
                             line.has("close")};
    if (std::ranges::count(choices, true) != 1) {
        line.reject("either name the jobs to cancel, or give --all, --drain or --close");
    }
    const Format format = line.format();
    const auto send = [&](const runtime::Request& request, std::string_view otherwise) {
        print_reply(send_request(operands.front(), request, otherwise), format);
    };
    if (line.has("drain")) {
        send(runtime::DrainRequest{}, "there is nothing to stop");
    } else if (line.has("close")) {
        send(runtime::CloseRequest{}, "there is nothing to close");
    } else {
        send(runtime::CancelRequest{{operands.begin() + 1, operands.end()}},
             "to keep a job from being resumed, take it out of the job file");
    }
    return ExitStatus::done;
}

}  // namespace berth::launcher
