#pragma once

#include <map>
#include <string>

#include "runtime/engine/observer.hpp"

namespace berth::launcher {

/// A line on standard error for each thing that happens.
class Progress final : public runtime::Observer {
public:
    /// Beside a live view, it leaves out what that shows: first starts, and steps.
    Progress(const Cluster& cluster, std::filesystem::path out, bool is_beside_view);

    void jobs_added(std::size_t count) override { job_count_ += count; }

    void attempt_started(const record::JobRow& job, const record::AttemptRow& attempt,
                         const Slots& slots) override;
    void rank_reported(const record::RankId& rank, const runtime::Reported& reported) override;
    void attempt_ended(const record::JobRow& job, const record::AttemptRow& attempt) override;
    void job_waits(const record::JobRow& job) override;
    void job_dropped(const record::JobRow& job) override;
    void slots_set_aside(const Slots& slots, std::string_view reason) override;
    void slot_changed(const Rescored& change, std::string_view job_class) override;
    void classified(std::string_view kind, std::string_view job_class,
                    ClassEvidence evidence) override;
    void stopping(std::string_view reason) override;

private:
    struct Running {
        std::string name;
        Seconds started = 0;
        Seconds shown = 0;
        std::optional<std::int64_t> step;
        std::map<std::string, double> metrics;

        [[nodiscard]] std::string latest() const;
    };

    void say(std::string_view what, std::string_view details) const;

    const Cluster* cluster_;
    std::size_t job_count_ = 0;
    std::filesystem::path out_;
    bool is_beside_view_;
    Seconds started_;
    Seconds last_drop_ = -never;
    std::size_t drops_in_burst_ = 0;
    std::size_t ended_ = 0;
    std::map<JobId, Running> running_;
};

}  // namespace berth::launcher
