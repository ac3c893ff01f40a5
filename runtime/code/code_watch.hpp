#pragma once

#include <future>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "record/rows/job_rows.hpp"
#include "runtime/code/code_survey.hpp"

namespace berth::runtime {

/// Finds out which code each attempt started with, on a thread of its own. One look serves all the
/// attempts that have started since the last, and the files' times say which of them came before an
/// edit. So no start waits, and short jobs do not cost a look each.
class CodeWatch {
public:
    struct Verdict {
        record::AttemptRow attempt;  ///< As it was last given.
        CodeVersion version;
    };

    /// One for all the jobs with the same query.
    struct Subject {
        const CodeQuery* query = nullptr;
        std::optional<CodeVersion> latest;
    };

    [[nodiscard]] Subject& subject_of(const CodeQuery& query);

    /// Queues the attempt for a verdict.
    void add(Subject& subject, const record::AttemptRow& attempt);

    /// Replaces the row of an attempt that still waits for its verdict.
    void revise(const record::AttemptRow& attempt);

    /// Takes the result of a look that has ended, and begins one that is due. It never waits.
    [[nodiscard]] std::vector<Verdict> advance();

    /// Waits for the last verdicts, unless the file system hangs.
    [[nodiscard]] std::vector<Verdict> finish();

private:
    struct Waiting {
        Subject* subject = nullptr;
        Time start = 0;  ///< By the system's clock, as files' times are.
        record::AttemptRow attempt;
    };
    struct Sighting {
        CodeVersion version;
        Time changed_at = 0;
    };
    struct Look {
        std::map<Subject*, Sighting> sightings;
        Seconds took = 0;
    };
    using Attempts = std::map<std::tuple<JobId, std::int32_t>, Waiting>;

    void look_if_due();
    void begin_look();
    void end_look(std::vector<Verdict>& verdicts);

    std::map<CodeQuery, Subject> subjects_;
    Attempts waiting_;
    Attempts being_judged_;
    std::shared_ptr<CodeSurveyor> surveyor_ = std::make_shared<CodeSurveyor>();
    std::future<Look> look_;
    Time look_began_ = 0;
    Seconds next_look_at_ = 0;
    bool waits_for_first_look_ = false;  ///< Code that was never seen cannot be told after an edit.
};

}  // namespace berth::runtime
