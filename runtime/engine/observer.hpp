#pragma once

#include <string_view>

#include "runtime/transport/messages.hpp"

namespace berth::runtime {

/// Is told what happens. It must not call the dispatcher from here.
class Observer {
public:
    virtual ~Observer() = default;

    virtual void jobs_added(std::size_t /*count*/) {}
    virtual void attempt_started(const record::JobRow& job, const record::AttemptRow& attempt,
                                 const Slots& slots) = 0;
    virtual void rank_reported(const record::RankId& /*rank*/, const Reported& /*reported*/) {}
    virtual void attempt_ended(const record::JobRow& job, const record::AttemptRow& attempt) = 0;
    virtual void job_waits(const record::JobRow& /*job*/) {}

    /// Without an attempt's ending it.
    virtual void job_dropped(const record::JobRow& job) = 0;

    virtual void slot_changed(const Rescored& /*change*/, std::string_view /*job_class*/) {}
    virtual void slots_set_aside(const Slots& /*slots*/, std::string_view /*reason*/) {}
    virtual void classified(std::string_view /*kind*/, std::string_view /*job_class*/,
                            ClassEvidence /*evidence*/) {}
    virtual void stopping(std::string_view /*reason*/) {}
};

/// Watches a run in order to give it more jobs.
class JobSource : public Observer {
public:
    /// Called at every turn of the dispatch loop, and may call the dispatcher. Returns whether it
    /// is still working something out, so that the run must not end and should ask again soon.
    virtual bool tend() = 0;

    /// The user has cancelled all of its jobs, so it should make no more.
    virtual void give_up() = 0;

    /// Whether jobs may be submitted beside its own.
    [[nodiscard]] virtual bool takes_other_jobs() const { return false; }
};

}  // namespace berth::runtime
