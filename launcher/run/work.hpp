#pragma once

#include <sys/types.h>

#include <functional>
#include <vector>

#include "launcher/commands/run_options.hpp"
#include "launcher/config/history.hpp"
#include "launcher/config/job_fit.hpp"
#include "record/state/run_state.hpp"
#include "runtime/probing/scoring.hpp"
#include "runtime/workers/worker_pool.hpp"

namespace berth::launcher {

/// What a run is to do: input that has been checked, against the hardware too. Whatever here finds
/// fault with it throws InputError.
class Work {
public:
    /// Reads the other files that the options name. Those must outlive it. It checks that --out can
    /// be trusted, and makes what will be written there as private as the files that it comes from.
    Work(const RunOptions& options, JobFile file);

    /// Musters the crew and fits the jobs to its slots, with those that were submitted to the
    /// run's earlier legs. Returns their requests.
    [[nodiscard]] std::vector<JobRequest> prepare(runtime::WorkerPool& workers,
                                                  const record::RunState& past);

    /// Adds the jobs of another file, or on a fault none of them. Returns their requests. `keep`
    /// is called once nothing else can fail, and may still throw.
    [[nodiscard]] std::vector<JobRequest> add(const record::SubmissionRow& source, Time now,
                                              const std::function<void()>& keep);

    /// Closes the run's folder, if it exists, as far as the files that it was given call for.
    void secure_folder() const;

    /// For a file whose last entry is open: one more member, with these values. Returns its
    /// request, which is fitted to the slots only after `prepare`.
    [[nodiscard]] JobRequest add_member(std::vector<std::string> values);
    [[nodiscard]] const JobRequest& member_request() const { return member_request_; }

    /// One more job, numbered after its recipe. The request must be fitted, and is given its kind.
    [[nodiscard]] JobId add_numbered(
        const std::shared_ptr<const runtime::JobTemplate>& job_template, JobRequest& request);

    /// Requires `prepare`.
    [[nodiscard]] JobFitter& fitter() { return *fitter_; }

    [[nodiscard]] const JobFile& file() const { return file_; }
    [[nodiscard]] const analysis::Site& site() const { return site_; }
    [[nodiscard]] const std::vector<Allowance>& budget() const { return budget_; }
    [[nodiscard]] const runtime::Scoring& scoring() const { return scoring_; }
    [[nodiscard]] Policy policy() const;

    /// From when the deadlines of the prepared requests count.
    [[nodiscard]] Time prepared_at() const { return prepared_at_; }

private:
    [[nodiscard]] std::vector<JobRequest> requests_from(const JobFile& file,
                                                        std::size_t first_entry, Time now);

    const RunOptions* options_;
    JobFile file_;
    analysis::Site site_;
    std::vector<Allowance> budget_;
    runtime::Scoring scoring_;
    History history_;
    mode_t withheld_ = 0;
    bool has_secrets_ = false;  ///< Which its jobs may print.
    Time prepared_at_ = 0;
    JobRequest member_request_;
    const Cluster* cluster_ = nullptr;
    std::unique_ptr<JobFitter> fitter_;
    std::map<std::string, JobPast, std::less<>> pasts_;
    std::map<std::string, Time, std::less<>> deadlines_;  ///< As an earlier leg fixed them.
};

}  // namespace berth::launcher
