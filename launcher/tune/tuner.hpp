// Runs a study live: its trials are jobs with the same numbers, and the searcher thinks on a thread
// of its own.
#pragma once

#include <future>
#include <map>

#include "launcher/config/study_file.hpp"
#include "launcher/run/client.hpp"
#include "launcher/tune/trial_costs.hpp"

namespace berth::launcher {

struct TuneOptions {
    SearchMethod method{};
    std::uint64_t seed = 0;
    std::vector<std::string> warm_starts;
    bool retries_failed = false;
};

class Tuner final : public Client {
public:
    /// Throws InputError.
    Tuner(StudyFile file, TuneOptions options);

    void recall(const record::RunFolder& folder, Work& work) override;
    void prepare(Leg& leg) override;
    void open(runtime::RunLog& recorder) override;
    void begin(runtime::Dispatcher& dispatcher, Steering& steering) override;
    bool tend() override;
    void give_up() override { end(std::nullopt); }
    [[nodiscard]] ExitStatus conclude(const IdVector<JobId, JobState>& states) override;

    void attempt_started(const record::JobRow& job, const record::AttemptRow& attempt,
                         const Slots& slots) override;
    void rank_reported(const record::RankId& rank, const runtime::Reported& reported) override;
    void attempt_ended(const record::JobRow& job, const record::AttemptRow& attempt) override;
    void job_dropped(const record::JobRow& job) override;

private:
    /// A trial whose job has not ended.
    struct Underway {
        std::optional<std::int32_t> speaker;  ///< The rank whose reports count.
        std::optional<double> progress;       ///< As it last said.
        double recorded_progress = 0;
        bool is_being_halted = false;
    };

    [[nodiscard]] JobRequest add_trial(const Point& point);
    void act(Study::Move move);
    void take_up(TrialId id);
    void halt_what_should_not_run();
    void job_ended(const record::JobRow& job);
    void hear(TrialId id, const runtime::ReportLine& line);

    /// With no reason, because the user cancelled it.
    void end(std::optional<Ending> reason);
    void record(TrialId id);
    void write_best_job(TrialId best) const;

    StudyFile file_;
    TuneOptions options_;
    Study study_;
    Searcher searcher_;
    std::optional<TrialCosts> costs_;
    std::size_t capacity_ = 1;

    const Leg* leg_ = nullptr;
    record::HeldFolder folder_;
    runtime::RunLog* recorder_ = nullptr;
    runtime::Dispatcher* dispatcher_ = nullptr;
    Steering* steering_ = nullptr;

    std::map<TrialId, Underway> underway_;
    std::vector<TrialId> revivals_;  ///< Wanted again while their jobs were being halted.
    bool has_news_ = true;
    Time settle_at_ = 0;
    Time record_at_ = 0;
    std::future<Suggestion> thought_;  ///< Last, as its thread uses the searcher.
};

}  // namespace berth::launcher
