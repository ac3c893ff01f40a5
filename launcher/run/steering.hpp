#pragma once

#include "launcher/run/work.hpp"
#include "runtime/engine/dispatcher.hpp"
#include "runtime/transport/request_spool.hpp"

namespace berth::launcher {

/// Gives the dispatcher its jobs, at first and when `berth submit` or `berth cancel` asks.
class Steering {
public:
    /// All must outlive it.
    Steering(Work& work, runtime::WorkerPool& workers, runtime::RunLog& recorder,
             runtime::Dispatcher& dispatcher, const record::RunFolder& folder);

    void submit(std::vector<JobRequest> requests);

    /// Answers the requests that have come.
    void attend();

private:
    runtime::Reply answer(const record::SubmissionRow& source);
    runtime::Reply answer(const runtime::CancelRequest& request);
    runtime::Reply answer(const runtime::DrainRequest& request);

    Work* work_;
    runtime::WorkerPool* workers_;
    runtime::RunLog* recorder_;
    runtime::Dispatcher* dispatcher_;
    runtime::RequestSpool spool_;
    std::size_t pools_recorded_ = 0;
};

}  // namespace berth::launcher
