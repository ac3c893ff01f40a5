#pragma once

#include <string_view>

#include "runtime/control/messages.hpp"

namespace berth {

/// Is told what happens, to show it to someone.
class Observer {
public:
    virtual ~Observer() = default;

    virtual void jobs_added(std::size_t count) = 0;
    virtual void attempt_started(const JobRow& job, const AttemptRow& attempt,
                                 const Slots& slots) = 0;
    virtual void rank_reported(const RankId& rank, const Reported& reported) = 0;
    virtual void attempt_ended(const JobRow& job, const AttemptRow& attempt) = 0;
    virtual void job_waits(const JobRow& job) = 0;

    /// Without an attempt's ending it.
    virtual void job_dropped(const JobRow& job) = 0;

    virtual void slot_changed(const Rescored& change, std::string_view job_class) = 0;
    virtual void slots_set_aside(const Slots& slots, std::string_view reason) = 0;
    virtual void classified(std::string_view kind, std::string_view job_class,
                            ClassEvidence evidence) = 0;
    virtual void stopping(std::string_view reason) = 0;
};

}  // namespace berth
