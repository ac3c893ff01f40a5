#pragma once

#include <optional>

#include "runtime/engine/dispatcher.hpp"

namespace berth::runtime {

/// Passes events from the dispatcher to the controllers, and their commands back, until nothing is
/// left that can run.
class DispatchLoop {
public:
    /// All must outlive the loop. `leg` is the leg's row, which is revised when it begins to stop.
    struct Parts {
        Allocation& allocation;
        Dispatcher& dispatcher;
        RunLog& log;
        JobTable& jobs;
        JobFitter& fitter;
        const History& history;
        std::span<Controller* const> controllers;
        Observer& observer;
        const record::RunRow& leg;
    };

    explicit DispatchLoop(const Parts& parts) : parts_(parts) {}

    void run();

    /// Tells the controllers that the leg has ended, and returns the verdict of any that has one.
    [[nodiscard]] std::optional<Conclude> conclude();

private:
    void tick(Time now);
    void record_stop(Time now);
    void step_controllers();
    void execute(Command& command);

    Parts parts_;
    std::vector<RunEvent> own_events_;  ///< The events that do not come from the dispatcher.
    std::optional<Conclude> conclusion_;
    Time step_at_ = never;
    Time tick_at_ = 0;
    Time closed_at_ = -never;
    bool has_recorded_stop_ = false;
};

/// The leg's last row, if it stops at `now` with work left to do.
[[nodiscard]] record::RunRow stopped_early(record::RunRow leg, const Stop& stop, Time now);

}  // namespace berth::runtime
