#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>

#include "analysis/status/views.hpp"
#include "base/descriptor.hpp"

namespace berth::launcher {

/// The terminal at which a person reads what this process writes, or types what it reads.
class Terminal {
public:
    /// mpirun gives a rank a pipe or a pty wherever its own streams lead, so under mpirun it is
    /// mpirun's stream that counts. Nothing if there is doubt.
    [[nodiscard]] static std::optional<Terminal> behind(int stream);

    /// The same, but nothing in the background, or if BERTH_PROGRESS or TERM asks for plain lines.
    [[nodiscard]] static std::optional<Terminal> to_draw_on(int stream);

    [[nodiscard]] int device() const { return device_.number(); }
    [[nodiscard]] bool is_in_foreground() const;
    [[nodiscard]] analysis::Screen size() const;

    /// Nothing while the command is in the background.
    [[nodiscard]] std::optional<analysis::Screen> screen() const;

private:
    Terminal(pid_t writer, Descriptor device) : writer_(writer), device_(std::move(device)) {}

    pid_t writer_;
    Descriptor device_;
};

/// A descriptor for writing much to that stream. Under mpirun on this host it leads
/// straight to mpirun's own pipe or terminal, because Open MPI's keeps in memory all that a slow
/// reader has not taken, and aborts when a reader goes.
[[nodiscard]] Descriptor way_out(int stream);

/// Whether standard output and standard error lead to one place in the end, as after 2>&1.
[[nodiscard]] bool are_output_and_errors_joined();

}  // namespace berth::launcher
