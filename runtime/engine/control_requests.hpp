#pragma once

#include <optional>

#include "runtime/engine/submission.hpp"
#include "runtime/transport/request_spool.hpp"

namespace berth::runtime {

/// Carries out what `berth submit` and `berth cancel` ask. It takes one request a step, so that
/// each sees the jobs of those before it, and answers at the next, when the record has the result.
class ControlRequests final : public Controller {
public:
    /// A study has no `reader`, as it takes no jobs but its own. All must outlive the controller.
    ControlRequests(const record::RunFolder& folder, const JobTable& jobs, JobFitter& fitter,
                    SubmissionReader* reader)
        : spool_(folder), folder_(folder), jobs_(&jobs), fitter_(&fitter), reader_(reader) {}

    [[nodiscard]] Commands step(Time now, std::span<const RunEvent> events) override;

private:
    /// A request that is refused throws InputError, and leaves `commands` empty.
    [[nodiscard]] Reply answer(const record::SubmissionRow& source, Commands& commands);
    [[nodiscard]] Reply answer(const CancelRequest& request, Commands& commands) const;
    [[nodiscard]] static Reply answer(const DrainRequest& request, Commands& commands);

    void check(const Submission& submission);

    RequestSpool spool_;
    record::RunFolder folder_;
    const JobTable* jobs_;
    JobFitter* fitter_;
    SubmissionReader* reader_;
    std::optional<Reply> reply_;
    bool is_stopping_ = false;
};

}  // namespace berth::runtime
