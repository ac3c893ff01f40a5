#include "launcher/commands/request.hpp"

#include <thread>

#include <fmt/format.h>

#include "analysis/status/run_status.hpp"
#include "analysis/text/json.hpp"
#include "base/text.hpp"
#include "launcher/terminal/console.hpp"
#include "record/storage/run_watch.hpp"

namespace berth::launcher {

runtime::Reply send_request(const std::string& folder, const runtime::Request& request,
                  std::string_view otherwise) {
    record::RunWatch watch(record::RunFolder{folder});
    const auto is_live = [&] {
        watch.refresh();
        return watch.is_live();
    };
    // A leg that is starting would take the request for one left over from the leg before.
    const auto listens = [&] {
        const analysis::Phase phase = analysis::phase_of(watch.state(), true);
        return phase == analysis::Phase::running || phase == analysis::Phase::stopping;
    };
    while (is_live() && !listens()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (!watch.is_live()) {
        throw InputError(
            fmt::format("{}: the run is not live; {}", on_one_line(folder), otherwise));
    }
    runtime::Reply reply = runtime::ask(watch.folder(), request, is_live);
    if (!reply.is_done) throw InputError(printable(reply.text));
    return reply;
}

void print_reply(const runtime::Reply& reply, Format format) {
    print_result(format == Format::json
                     ? analysis::json_text({{"message", reply.text}, {"jobs", reply.jobs}})
                     : printable(reply.text) + "\n");
}

}  // namespace berth::launcher
