// The tuner, a service, the budget and control requests are controllers: each learns what has
// happened, and answers with what it wants done. The session carries that out before it steps the
// next.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <span>

#include "analysis/pricing/pricing.hpp"
#include "record/folder/run_folder.hpp"
#include "runtime/engine/run_event.hpp"
#include "runtime/jobs/job_table.hpp"
#include "runtime/jobs/variable.hpp"

namespace berth::runtime {

/// Jobs with new names take the table's next ids, in order. They must fit the slots.
struct Submit {
    std::vector<JobSpec> jobs;
    bool have_successors = false;  ///< As in JobRequest.
};

/// Does nothing to a job that has ended.
struct Cancel {
    std::vector<JobId> jobs;
    record::EndReason reason = record::EndReason::cancelled;
    std::string detail;
};

/// Queues again a job that has ended.
struct Revive {
    JobId job{};
    bool starts_over = false;  ///< Its results are stale, and are set aside.
};

/// Lets the jobs that use the service start, with these variables to find it by.
struct OpenService {
    std::vector<Variable> variables;
};

/// Keeps the leg open, even with no job left, until the controller has been stepped at that time.
struct StepAgain {
    Time time = 0;
};

enum class Outcome : std::uint8_t { succeeded, failed, stopped_early };

/// The answer to LegEnded of a controller that judges the leg by other means than its jobs' states.
struct Conclude {
    Outcome outcome{};
    bool ran_out_of_time = false;  ///< The controller itself stopped for the time limit.
};

using Command = std::variant<Submit, Cancel, Revive, OpenService, Stop, record::Row, Notice,
                             AllCancelled, StepAgain, Conclude>;
using Commands = std::vector<Command>;

class Controller {
public:
    virtual ~Controller() = default;

    /// The rows that the record must have from the leg's start, even if it is killed while probing.
    [[nodiscard]] virtual std::vector<record::Row> opening_rows() { return {}; }

    /// Each row of the leg, with the record's ids, for a controller that counts energy.
    virtual void on_row(const record::Row& /*row*/) {}

    /// Called before the first decision, after each batch of events, and several times a second.
    [[nodiscard]] virtual Commands step(Time now, std::span<const RunEvent> events) = 0;
};

/// What a controller is made from. All that it refers to outlives the controller, but for `past`.
struct ControllerContext {
    JobTable& jobs;  ///< A controller adds the jobs that it starts with here, and later by Submit.
    JobFitter& fitter;
    const Cluster& cluster;
    const analysis::Pricing& pricing;
    const record::RunState& past;
    const record::RunFolder& folder;
    Policy policy;
    Time now = 0;
    bool is_dry_run = false;

    /// How a controller runs its long searches. In virtual time they are deferred, and take none.
    std::launch searches = std::launch::async;

    std::function<void(Notice)> notify;

    /// Does long work on another thread, and answers the workers meanwhile. Throws what it throws.
    std::function<void(const std::function<void()>&)> do_aside;
};

/// Throws InputError.
using MakeController = std::function<std::unique_ptr<Controller>(const ControllerContext&)>;

/// Whether a search's result can be taken without waiting for another thread.
template <typename Result>
[[nodiscard]] bool is_ready(const std::future<Result>& search) {
    return search.valid() &&
           search.wait_for(std::chrono::seconds(0)) != std::future_status::timeout;
}

/// How soon a controller looks again whether its search has ended.
inline constexpr Seconds search_poll_period = 1e-3;

}  // namespace berth::runtime
