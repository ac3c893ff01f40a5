// The run that a command means when it is given none: the last that was started from the current
// folder. Its --out may be anywhere, so each run leaves a note in the user's cache. Runs that could
// leave none, and other users', are found if they lie in the current folder or in runs/.
#pragma once

#include <filesystem>

namespace berth::launcher {

/// Never fails: a run needs no cache.
void note_as_latest_run(const std::filesystem::path& out);

/// Says on standard error which run it is. Throws InputError if there is none.
[[nodiscard]] std::filesystem::path latest_run();

}  // namespace berth::launcher
