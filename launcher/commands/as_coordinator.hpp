#pragma once

#include "launcher/commands/command.hpp"
#include "launcher/output/console.hpp"
#include "launcher/pricing/devices.hpp"
#include "runtime/base/errors.hpp"
#include "runtime/coordinator/crew.hpp"

namespace berth {

/// Rank 0 calls `lead`, which must dismiss the crew; every other process is only a worker.
[[nodiscard]] ExitStatus as_coordinator(const auto& lead) {
    Station station;
    if (!station.is_coordinator()) {
        station.work_until_dismissed();
        return ExitStatus::done;
    }
    Crew crew(station, print_warning, rated_watts);
    try {
        return lead(crew);
    } catch (const InputError&) {
        // Nothing has started, and workers that are let go leave without a word.
        crew.dismiss();
        throw;
    }
}

}  // namespace berth
