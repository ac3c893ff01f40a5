#pragma once

#include <map>
#include <optional>

#include "runtime/engine/code_log.hpp"
#include "runtime/engine/submission.hpp"
#include "runtime/transport/request_spool.hpp"
#include "runtime/workers/workers.hpp"

namespace berth::runtime {

/// Carries out what `berth submit`, `cancel` and `retry` ask, and keeps a leg open for them. It
/// takes one request a step, so that each sees the jobs of those before it, and answers at the
/// next, when the record has the result.
class ControlRequests final : public Controller {
public:
    /// All must outlive the controller.
    struct Parts {
        const record::RunFolder& folder;
        const JobTable& jobs;
        JobFitter& fitter;
        Workers& workers;
        CodeLog& code;
        SubmissionReader* reader;  ///< Null in a study, which takes no jobs but its own.
        Time ends_at;              ///< No job runs past this.
    };

    ControlRequests(const Parts& parts, const std::optional<KeepOpen>& keep_open);
    ControlRequests(const ControlRequests&) = delete;
    ControlRequests& operator=(const ControlRequests&) = delete;
    ~ControlRequests() override;

    [[nodiscard]] Commands step(Time now, std::span<const RunEvent> events) override;

private:
    /// A submission that is answered once its code has been copied.
    struct Freezing {
        record::SubmissionRow source;
        Submission submission;
        std::future<Snapshots> snapshots;
    };

    [[nodiscard]] Commands take_request(Time now);

    /// A request that is refused throws InputError, and leaves `commands` empty.
    [[nodiscard]] Reply answer(const record::SubmissionRow& source, Commands& commands);
    [[nodiscard]] Reply answer(const UnnamedSubmission& request, Commands& commands);
    [[nodiscard]] Reply answer(const CancelRequest& request, Commands& commands);
    [[nodiscard]] Reply answer(const RetryRequest& request, Commands& commands) const;
    [[nodiscard]] Reply answer(const CloseRequest& request, Commands& commands);
    [[nodiscard]] static Reply answer(const DrainRequest& request, Commands& commands);

    [[nodiscard]] Reply queue(Freezing frozen, Commands& commands) const;
    [[nodiscard]] Reply queue(const record::SubmissionRow& source, Submission submission,
                              Commands& commands) const;

    void require_room_for_jobs() const;
    void check(const Submission& submission);

    Parts parts_;
    RequestSpool spool_;
    std::optional<Reply> reply_;
    std::optional<Freezing> freezing_;
    std::map<std::string, std::size_t> copies_named_;  ///< By stem: the names known to be taken.
    bool is_kept_open_;
    bool appends_;
    bool has_stepped_ = false;
    bool is_stopping_ = false;
};

}  // namespace berth::runtime
