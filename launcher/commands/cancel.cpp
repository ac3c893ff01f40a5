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
          format_option},
         "berth cancel exp1 resnet"},
        arguments);
    const std::vector<std::string>& operands = line.operands();
    if (operands.empty()) line.reject("name the run's folder");
    const std::array choices{operands.size() > 1, line.has("all"), line.has("drain")};
    if (std::ranges::count(choices, true) != 1) {
        line.reject("either name the jobs to cancel, or give --all or --drain");
    }
    if (line.has("drain")) {
        send_request(operands.front(), runtime::DrainRequest{}, line.format(),
                     "there is nothing to stop");
        return ExitStatus::done;
    }
    send_request(operands.front(), runtime::CancelRequest{{operands.begin() + 1, operands.end()}},
                 line.format(), "to keep a job from being resumed, take it out of the job file");
    return ExitStatus::done;
}

}  // namespace berth::launcher
