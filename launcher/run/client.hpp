#pragma once

#include "launcher/commands/command.hpp"
#include "launcher/run/steering.hpp"

namespace berth::launcher {

struct Leg;

/// Makes up a run's jobs as it goes, as a study does its trials. The calls come in this order.
class Client : public runtime::JobSource {
public:
    /// Gives the work the jobs that it made in earlier legs.
    virtual void recall(const record::RunFolder& /*folder*/, Work& /*work*/) {}

    /// Once the hardware is known, and before anything is written. Throws InputError.
    virtual void prepare(Leg& leg) = 0;

    /// Before the leg's first row.
    virtual void open(runtime::RunLog& recorder) = 0;

    /// Just before the dispatch loop, which then calls `tend`.
    virtual void begin(runtime::Dispatcher& dispatcher, Steering& steering) = 0;

    /// After the meters' last readings. Returns the run's status.
    [[nodiscard]] virtual ExitStatus conclude(const IdVector<JobId, JobState>& states) = 0;
};

}  // namespace berth::launcher
