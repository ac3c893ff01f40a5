#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>

#include "analysis/status/views.hpp"
#include "base/descriptor.hpp"

namespace berth::launcher {

/// The terminal at which a person reads what this process writes.
class Terminal {
public:
    /// mpirun gives a rank a pipe or a pty wherever its own output goes, so under mpirun it is
    /// mpirun's stream that counts. Nothing if there is doubt, or if BERTH_PROGRESS is "plain".
    [[nodiscard]] static std::optional<Terminal> behind(int stream);

    /// Nothing while the command is in the background.
    [[nodiscard]] std::optional<analysis::Screen> screen() const;

private:
    Terminal(pid_t writer, Descriptor device) : writer_(writer), device_(std::move(device)) {}

    pid_t writer_;
    Descriptor device_;
};

}  // namespace berth::launcher
