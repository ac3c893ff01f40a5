#pragma once

#include <optional>
#include <string>

#include "launcher/terminal/console.hpp"
#include "launcher/terminal/terminal.hpp"
#include "record/state/run_state.hpp"

namespace berth::launcher {

/// Keeps a live run's status drawn at the foot of a terminal.
class LiveView {
public:
    /// The view takes no more than `share` of the screen's height.
    LiveView(Terminal terminal, std::FILE* stream, std::string title, double share);

    /// Call it several times a second. It draws less often if drawing is slow.
    void tick(const record::RunState& run, Time now);

private:
    Terminal terminal_;
    std::string title_;
    double share_;
    Footer footer_;
    std::string picture_;
    Seconds due_ = 0;
};

}  // namespace berth::launcher
