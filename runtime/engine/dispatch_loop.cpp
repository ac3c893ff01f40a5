#include "runtime/engine/dispatch_loop.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/overloaded.hpp"
#include "base/text.hpp"

namespace berth::runtime {
namespace {

constexpr Seconds tick_period = 0.1;

/// While a kill may come at any moment, the leg's closing rows are renewed this often.
constexpr Seconds closing_period = 1;

}  // namespace

record::RunRow stopped_early(record::RunRow leg, const Stop& stop, Time now) {
    leg.state = record::LegState::interrupted;
    leg.stop_reason = stop.reason;
    leg.note = valid_utf8(fmt::format("It stopped because {}.", stop.cause));
    leg.end = now;
    return leg;
}

void DispatchLoop::run() {
    Dispatcher& dispatcher = parts_.dispatcher;
    // Before the first decision, so that a spent budget starts nothing and replicas go first.
    step_controllers();
    for (;;) {
        dispatcher.decide();
        const Time now = parts_.allocation.now();
        record_stop(now);
        if (now >= tick_at_) tick(now);
        parts_.log.recorder().flush();
        step_controllers();
        if (dispatcher.has_events() || !own_events_.empty()) continue;
        if (dispatcher.is_idle() && step_at_ == never) break;
        dispatcher.poll(std::min(tick_at_, step_at_));
        if (dispatcher.has_events()) {
            step_controllers();  // a result is recorded before its job ends
        }
    }
    dispatcher.finish();
}

std::optional<Conclude> DispatchLoop::conclude() {
    own_events_.emplace_back(LegEnded{});
    step_controllers();
    return conclusion_;
}

void DispatchLoop::tick(Time now) {
    tick_at_ = now + tick_period;
    parts_.dispatcher.tick();
    for (std::string& text : parts_.log.recorder().take_warnings()) {
        parts_.observer.on(warning(std::move(text)));
    }
    parts_.observer.tick(now);
}

void DispatchLoop::record_stop(Time now) {
    if (!parts_.dispatcher.is_stopping()) return;
    const Stop& stop = parts_.dispatcher.stop_reason();
    if (parts_.allocation.may_be_killed()) {
        if (now < closed_at_ + closing_period) return;
        parts_.dispatcher.record_as_interrupted();
        parts_.log.add_provisional(stopped_early(parts_.leg, stop, now));
        if (std::exchange(closed_at_, now) == -never) parts_.log.recorder().publish_soon();
    } else if (!std::exchange(has_recorded_stop_, true)) {
        record::RunRow leg = parts_.leg;
        leg.stop_reason = stop.reason;
        leg.note = valid_utf8(fmt::format("It stops because {}.", stop.cause));
        parts_.log.add(leg);
    }
}

void DispatchLoop::step_controllers() {
    std::vector<RunEvent> events = parts_.dispatcher.take_events();
    std::ranges::move(std::exchange(own_events_, {}), std::back_inserter(events));
    for (const RunEvent& event : events) parts_.observer.on(event);
    step_at_ = never;
    for (Controller* controller : parts_.controllers) {
        Commands commands = controller->step(parts_.allocation.now(), events);
        for (Command& command : commands) execute(command);
        if (!commands.empty()) parts_.log.recorder().flush();
    }
}

void DispatchLoop::execute(Command& command) {
    Dispatcher& dispatcher = parts_.dispatcher;
    std::visit(Overloaded{
                   [&](Submit& submit) {
                       for (JobSpec& job : std::exchange(submit.jobs, {})) {
                           parts_.jobs.add(std::move(job));
                       }
                       parts_.jobs.fit(parts_.fitter);
                       std::vector<JobRequest> requests =
                           parts_.jobs.take_requests(parts_.history, parts_.allocation.now());
                       for (JobRequest& request : requests) {
                           request.has_successor = submit.have_successors;
                       }
                       dispatcher.submit(std::move(requests));
                   },
                   [&](const Cancel& cancel) { dispatcher.cancel(cancel); },
                   [&](const Revive& revive) { dispatcher.revive(revive); },
                   [&](const OpenService& open) { dispatcher.open_service(open); },
                   [&](const Stop& stop) { dispatcher.stop(stop); },
                   [&](record::Row& row) { parts_.log.add(std::move(row)); },
                   [&](Notice& notice) { parts_.observer.on(std::move(notice)); },
                   [&](const AllCancelled& event) {
                       dispatcher.note_all_cancelled();
                       own_events_.emplace_back(event);
                   },
                   [&](const StepAgain& again) { step_at_ = std::min(step_at_, again.time); },
                   [&](const Conclude& conclusion) { conclusion_ = conclusion; },
               },
               command);
}

}  // namespace berth::runtime
