#include "launcher/status/request.hpp"

#include <thread>

#include <fmt/format.h>

#include "launcher/output/console.hpp"
#include "launcher/output/json.hpp"
#include "launcher/status/standing.hpp"
#include "runtime/base/text.hpp"
#include "runtime/record/run_watch.hpp"

namespace berth {

void send_request(const std::string& folder, const Request& request, Format format,
                  std::string_view otherwise) {
    RunWatch watch(RunFolder{folder});
    const auto is_live = [&] {
        watch.refresh();
        return watch.is_live();
    };
    // A leg that is starting would take the request for one left over from the leg before.
    const auto listens = [&] {
        const Phase phase = phase_of(watch.digest(), true);
        return phase == Phase::running || phase == Phase::stopping;
    };
    while (is_live() && !listens()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (!watch.is_live()) {
        throw InputError(
            fmt::format("{}: the run is not live; {}", on_one_line(folder), otherwise));
    }
    const Reply reply = ask(watch.folder(), request, is_live);
    if (!reply.is_done) throw InputError(printable(reply.text));
    print_result(format == Format::json ? json_text({{"message", reply.text}, {"jobs", reply.jobs}})
                                        : printable(reply.text) + "\n");
}

}  // namespace berth
