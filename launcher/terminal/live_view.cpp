#include "launcher/terminal/live_view.hpp"

#include <unistd.h>

#include <algorithm>

#include "analysis/status/views.hpp"
#include "base/clock.hpp"

namespace berth::launcher {
namespace {

constexpr Seconds shortest_pause = 0.25;

/// A picture takes time in proportion to the jobs, and must stay under 2% of a core.
constexpr double pause_per_drawing_time = 50;

}  // namespace

LiveView::LiveView(Terminal terminal, std::FILE* stream, std::string title, double share)
    : terminal_(std::move(terminal)), title_(std::move(title)), share_(share), footer_(stream) {}

void LiveView::tick(const record::RunState& run, Time now) {
    std::optional<analysis::Screen> screen = terminal_.screen();
    if (const Seconds start = monotonic_seconds(); screen && start >= due_) {
        // The footer has a blank line at each end.
        const auto rows = static_cast<std::size_t>(share_ * static_cast<double>(screen->rows));
        screen->rows = std::max<std::size_t>(rows, 3) - 2;
        picture_ = analysis::status_on_screen(analysis::RunStatus(run, true, now), title_, *screen);
        due_ = start +
               std::max(shortest_pause, pause_per_drawing_time * (monotonic_seconds() - start));
    }
    footer_.draw(screen ? picture_ : "");
}

}  // namespace berth::launcher
