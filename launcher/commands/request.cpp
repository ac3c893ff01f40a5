#include "launcher/commands/request.hpp"

#include <thread>

#include <fmt/format.h>

#include "analysis/status/run_status.hpp"
#include "analysis/text/json.hpp"
#include "base/text.hpp"
#include "launcher/terminal/console.hpp"
#include "record/folder/ownership.hpp"
#include "record/storage/run_watch.hpp"

namespace berth::launcher {
namespace {

/// A leg that is starting would take a request for one left over from the leg before.
bool comes_to_listen(const record::RunFolder& folder) {
    for (record::RunWatch watch(folder); watch.is_live(); watch.refresh()) {
        const analysis::Phase phase = analysis::phase_of(watch.state(), true);
        if (phase == analysis::Phase::running || phase == analysis::Phase::stopping) return true;
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    return false;
}

}  // namespace

runtime::Reply send_request(const std::string& folder, const runtime::Request& request,
                            std::string_view otherwise) {
    const std::filesystem::path path = folder;
    std::error_code unreadable;
    const record::RunFolder run{is_regular_file(path, unreadable) ? path.parent_path() : path};
    // Reading the record takes the longer the more jobs the run has had.
    if (!runtime::is_surely_listening(run) && !comes_to_listen({path})) {
        throw InputError(
            fmt::format("{}: the run is not live; {}", on_one_line(folder), otherwise));
    }
    runtime::Reply reply =
        runtime::ask(run, request, [&] { return record::has_live_owner(run.root); });
    if (!reply.is_done) throw InputError(printable(reply.text));
    return reply;
}

void print_reply(const runtime::Reply& reply, Format format) {
    print_result(format == Format::json
                     ? analysis::json_text({{"message", reply.text}, {"jobs", reply.jobs}})
                     : printable(reply.text) + "\n");
}

}  // namespace berth::launcher
