// What happens in a run, as controllers and the terminal learn of it.
#pragma once

#include <string>
#include <variant>

#include "policies/scheduling/events.hpp"
#include "record/state/run_state.hpp"
#include "runtime/jobs/report_line.hpp"

namespace berth::runtime {

struct JobsQueued {
    std::size_t count = 0;
};

struct AttemptStarted {
    record::JobRow job;
    record::AttemptRow attempt;
    Slots slots;
    int port = 0;  ///< Reserved for the attempt on its first slot's node.
};

struct RankReported {
    record::RankId rank;
    std::vector<ReportLine> lines;
};

/// The job is queued again if it will have another attempt in this leg.
struct AttemptFinished {
    record::JobRow job;
    record::AttemptRow attempt;
    std::string detail;  ///< What the attempt's end reason does not say, such as what was lost.
    bool is_left_for_next_leg = false;
};

/// The job ended while it had no running attempt.
struct JobDropped {
    record::JobRow job;
    bool is_left_for_next_leg = false;
};

/// The job waits for something other than its turn, which its note says.
struct JobPostponed {
    record::JobRow job;
};

struct SlotsSetAside {
    Slots slots;
    std::string reason;
};

/// A slot has turned out to be slow, or no longer is.
struct SlotJudged {
    Rescored change;
    std::string job_class;
};

struct KindClassified {
    std::string kind;
    std::string job_class;
    ClassEvidence evidence{};
};

/// Why a leg stops with work left to do.
struct Stop {
    record::StopReason reason{};
    std::string cause;  ///< For people, as in "a signal came".
};

[[nodiscard]] inline Stop time_limit_stop() {
    return {record::StopReason::time_limit, "the time limit was near"};
}

/// The running jobs are being asked to end, and no more will start.
struct Stopping {
    Stop stop;
};

/// The user has cancelled every job, so no more are to be made.
struct AllCancelled {};

/// No job runs any more, and the meters' last readings are in. No event follows this one.
struct LegEnded {};

/// Something for the user to read, on which no decision rests.
struct Notice {
    std::string text;
    bool is_warning = false;
};

[[nodiscard]] inline Notice warning(std::string text) {
    return {std::move(text), true};
}

using RunEvent = std::variant<JobsQueued, AttemptStarted, RankReported, AttemptFinished, JobDropped,
                              JobPostponed, SlotsSetAside, SlotJudged, KindClassified, Stopping,
                              AllCancelled, LegEnded, Notice>;

/// Watches a leg, and has no say in it.
class Observer {
public:
    virtual ~Observer() = default;

    /// Before the leg's first row, with what the earlier legs have left.
    virtual void on_open(const record::RunState& /*past*/, const Cluster& /*cluster*/) {}
    virtual void on_row(const record::Row& /*row*/) {}
    virtual void on(const RunEvent& event) = 0;

    /// Several times a second, while jobs are being dispatched.
    virtual void tick(Time /*now*/) {}
};

}  // namespace berth::runtime
