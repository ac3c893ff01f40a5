#pragma once

#include <optional>
#include <string>

#include "launcher/output/console.hpp"
#include "launcher/output/terminal.hpp"
#include "runtime/record/digest.hpp"
#include "runtime/record/recorder.hpp"

namespace berth {

/// Keeps a live run's status drawn at the foot of a terminal.
class LiveView {
public:
    /// It takes no more than `share` of the screen's height.
    LiveView(Terminal terminal, std::FILE* stream, std::string title, double share);

    /// Call it several times a second. It draws less often if drawing is slow.
    void tick(const RunDigest& run, Time now);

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
    OwnView(Recorder& recorder, const RunDigest& past, std::string title);
    OwnView(const OwnView&) = delete;
    OwnView& operator=(const OwnView&) = delete;
    ~OwnView() = default;

    [[nodiscard]] bool is_shown() const { return view_.has_value(); }
    void tick(Time now);
    void close() { view_.reset(); }

private:
    RunDigest run_;
    std::optional<LiveView> view_;
};

}  // namespace berth
