#pragma once

#include <optional>
#include <string>

#include "launcher/terminal/console.hpp"
#include "launcher/terminal/terminal.hpp"
#include "record/state/run_state.hpp"
#include "runtime/workers/run_log.hpp"

namespace berth::launcher {

/// Keeps a live run's status drawn at the foot of a terminal.
class LiveView {
public:
    /// It takes no more than `share` of the screen's height.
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

/// The coordinator's own view. If nobody is watching it does nothing, and keeps no rows.
class OwnView {
public:
    /// Make it before the leg's first row, and keep it until the last.
    OwnView(runtime::RunLog& recorder, const record::RunState& past, std::string title);
    OwnView(const OwnView&) = delete;
    OwnView& operator=(const OwnView&) = delete;
    ~OwnView() = default;

    [[nodiscard]] bool is_shown() const { return view_.has_value(); }
    void tick(Time now);
    void close() { view_.reset(); }

private:
    record::RunState run_;
    std::optional<LiveView> view_;
};

}  // namespace berth::launcher
