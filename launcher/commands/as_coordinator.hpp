#pragma once

#include "analysis/pricing/devices.hpp"
#include "base/errors.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/terminal/console.hpp"
#include "record/storage/recorder.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace berth::launcher {

/// Rank 0 calls `coordinate` with the workers and the run's clock; every other process is only a
/// worker.
[[nodiscard]] ExitStatus as_coordinator(const auto& coordinate,
                                        std::optional<Seconds> heartbeat_timeout = {}) try {
    runtime::RankLoop loop(heartbeat_timeout.value_or(runtime::default_heartbeat_timeout));
    if (!loop.is_coordinator()) {
        if (loop.work_until_shut_down()) return ExitStatus::done;
        print_status("berth: a worker has lost the coordinator, and ends its jobs\n");
        return ExitStatus::stopped_early;
    }
    runtime::WorkerPool workers(loop, analysis::rated_watts);
    const auto leave = [&](ExitStatus status) {
        workers.shut_down();
        loop.leave(static_cast<int>(status));
        return status;
    };
    try {
        return leave(coordinate(workers, [&loop] { return loop.now(); }));
    } catch (const InputError&) {
        // Nothing has started, and workers that are let go leave without a word.
        leave(ExitStatus::bad_input);
        throw;
    } catch (const record::RecordError& error) {
        print_status("berth: the run's record is not complete, because " +
                     std::string(error.what()) + "; once that is mended, go on with --resume\n");
        return leave(ExitStatus::stopped_early);
    } catch (const runtime::RegistrationError& error) {
        print_status("berth: nothing was started, because " + std::string(error.what()) + "\n");
        return leave(ExitStatus::stopped_early);
    }
} catch (const runtime::JoinTimeout& error) {
    print_status("berth: nothing was started, because " + std::string(error.what()) + "\n");
    std::_Exit(static_cast<int>(ExitStatus::stopped_early));
}

}  // namespace berth::launcher
