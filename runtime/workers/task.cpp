#include "runtime/workers/task.hpp"

#include <algorithm>
#include <csignal>

namespace berth::runtime {
namespace {

constexpr Seconds report_period = 0.2;

/// Points a plan that has no files of its own at a new scratch folder.
std::unique_ptr<ScratchFolder> lend_folder(RankPlan& plan) {
    if (!plan.log_stem.empty()) return nullptr;
    auto scratch = std::make_unique<ScratchFolder>();
    plan.cwd = plan.job_dir = scratch->path();
    plan.log_stem = scratch->path() / "rank";
    return scratch;
}

}  // namespace

Task::Task(StartTask start, Channel supervisor, const Clock& clock, const SendMessage& send)
    : id_(start.task),
      slot_(start.spec.slot),
      job_(start.spec.job),
      may_have_neighbours_(start.spec.plan.tenancy.may_have_neighbours),
      reports_use_(start.spec.plan.tenancy.reports_use),
      clock_(&clock),
      send_(&send),
      scratch_(lend_folder(start.spec.plan)),
      log_stem_(start.spec.plan.log_stem),
      reports_(log_stem_ + record::log_ending::report),
      script_(start.spec.plan, clock.now()),
      supervisor_(std::move(supervisor)),
      held_(std::move(start.spec)),
      due_(clock.now() + report_period) {}

void Task::launch(const AssignedSlot& slot, LaunchBuilder& launches, const PrivateMps* mps) {
    std::optional<TaskSpec> spec = std::exchange(held_, std::nullopt);
    if (!spec) return;
    if (mps != nullptr) {
        std::ranges::move(mps->variables_for(spec->plan), std::back_inserter(spec->plan.variables));
    }
    Launch launch = launches.build(std::move(spec->plan), slot.cpus, slot.cores);
    launch.grace = spec->grace;
    launch.attachment = std::move(spec->attachment);
    cpu_used_.time = launched_ = monotonic_seconds();
    supervisor_.send(SupervisorCommand{std::move(launch)});
}

void Task::on_supervisor_ready() {
    if (const std::optional<SupervisorEvent> event = supervisor_.receive<SupervisorEvent>()) {
        std::visit([this](const auto& what) { on(what); }, *event);
        return;
    }
    sweep_.emplace(Trail::of_ranks({log_stem_}));
    on(ProcessExit{.time = monotonic_seconds(),
                   .code = exit_after_signal + SIGKILL,
                   .signal = SIGKILL,
                   .last_errors = "its supervisor was killed, or could not be started",
                   .was_lost = true});
}

void Task::on(const CpuUsed& used) {
    const CpuUsed before = cpu_used_;
    record_cpu(used);
    report_use(before, used.peak_ram_bytes);
}

void Task::report_use(const CpuUsed& since, std::uint64_t peak_ram_bytes) const {
    if (!reports_use_ || cpu_used_.time <= since.time) return;
    (*send_)(TaskUsed{id_,
                      (cpu_used_.cpu_seconds - since.cpu_seconds) / (cpu_used_.time - since.time),
                      peak_ram_bytes});
}

void Task::record_cpu(const CpuUsed& used) {
    // A process that is reaped while the tree is walked can be missed, so the total may dip.
    const Seconds added = std::max(0.0, used.cpu_seconds - cpu_used_.cpu_seconds);
    if (added > 0) {
        (*send_)(Measured{{record::CpuUseRow{slot_, clock_->at(cpu_used_.time),
                                             clock_->at(used.time), added, job_}}});
    }
    cpu_used_ = {used.time, cpu_used_.cpu_seconds + added};
}

void Task::on(const Stall& stall) const {
    (*send_)(TaskStalled{id_, stall.is_stalled});
}

void Task::on(const ProcessExit& exit) {
    if (exit.cpu.time > 0) {
        record_cpu(exit.cpu);
        report_use({launched_}, exit.peak_ram_bytes);
    }
    script_.note_end(exit.pid);
    exit_ = exit;
    exit_->time = clock_->at(exit.time);
    due_ = clock_->now();
}

bool Task::pass_on_reports() {
    if (sweep_ && !sweep_->advance()) {
        due_ = clock_->at(sweep_->due());
        return false;
    }
    sweep_.reset();

    const Time now = clock_->now();
    std::vector<ReportLine> lines = reports_.read(now, exit_.has_value());
    script_.note(lines);
    if (!reports_.is_behind()) script_.read(now, lines);
    if (!lines.empty()) (*send_)(Reported{id_, exit_ ? exit_->time : now, std::move(lines)});
    while (const auto warning = reports_.take_warning()) (*send_)(Warning{*warning});
    if (const auto warning = script_.take_warning()) (*send_)(Warning{*warning});

    const bool is_behind = reports_.is_behind() || script_.is_behind();
    due_ = is_behind ? now : now + report_period;
    if (!exit_ || is_behind) return false;
    (*send_)(TaskEnded{id_, *exit_});
    return true;
}

}  // namespace berth::runtime
