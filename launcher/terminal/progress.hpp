#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "launcher/terminal/live_view.hpp"
#include "runtime/engine/run_event.hpp"

namespace berth::launcher {

/// Shows a leg on standard error: a line for each thing that happens and, at a terminal, its live
/// status beneath them. Beside that view it leaves out what the view shows: first starts, and
/// steps.
class Progress final : public runtime::Observer {
public:
    explicit Progress(std::filesystem::path out) : out_(std::move(out)) {}
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress() override { flush(); }

    void on_open(const record::RunState& past, const Cluster& cluster) override;
    void on_row(const record::Row& row) override;
    void on(const runtime::RunEvent& event) override;
    void tick(Time now) override;

private:
    struct Running {
        std::string name;
        Seconds started = 0;
        Seconds shown = 0;
        std::optional<std::int64_t> step;
        std::map<std::string, double> metrics;

        [[nodiscard]] std::string latest() const;
    };

    void show(const runtime::JobsQueued& event);
    void show(const runtime::AttemptStarted& event);
    void show(const runtime::RankReported& event);
    void show(const runtime::AttemptFinished& event);
    void show(const runtime::JobDropped& event);
    void show(const runtime::JobPostponed& event);
    void show(const runtime::SlotsSetAside& event);
    void show(const runtime::SlotJudged& event);
    void show(const runtime::KindClassified& event);
    void show(const runtime::Stopping& event);
    static void show(const runtime::AllCancelled& /*event*/) {}
    void show(const runtime::LegEnded& event);
    void show(const runtime::Notice& notice);
    void say(std::string_view what, std::string_view details);
    void print(std::string_view text);
    void flush();

    std::filesystem::path out_;
    const Cluster* cluster_ = nullptr;
    std::optional<LiveView> view_;
    record::RunState run_;            ///< Kept only for the view.
    std::optional<Seconds> started_;  ///< When the first jobs were queued.
    std::size_t job_count_ = 0;
    std::size_t ended_ = 0;
    Seconds last_drop_ = -never;
    std::size_t drops_in_burst_ = 0;
    std::map<JobId, Running> running_;
    std::size_t lines_since_tick_ = 0;
    std::string unprinted_;  ///< Lines of a burst, which go out together at the next tick.
};

}  // namespace berth::launcher
