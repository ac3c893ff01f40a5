// mpirun and its daemons answer SIGTERM by killing their ranks within a second, and once they have
// gone a batch system kills whatever is left. So a shield runs them with that signal blocked, and
// hands it to berth's workers instead, as srun would.
#pragma once

#include <string>
#include <vector>

namespace berth::runtime {

/// Runs the command, and returns its exit status as a shell would, once the ranks under it are
/// gone too. TERM and INT go to the workers below as TERM; USR1 and USR2 go to the command as USR1.
[[nodiscard]] int run_shielded(std::vector<std::string> argv);

}  // namespace berth::runtime
