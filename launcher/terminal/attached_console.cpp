#include "launcher/terminal/attached_console.hpp"

#include <unistd.h>

#include <csignal>
#include <utility>

#include "base/overloaded.hpp"
#include "runtime/transport/signals.hpp"

namespace berth::launcher {
namespace {

constexpr Seconds patience_with_reader = 2;
constexpr Seconds between_looks_for_signals = 0.05;

/// mpirun keeps the order of what goes into one stream, but not between the two.
int descriptor_for_errors(bool keeps_output_clean) {
    return !keeps_output_clean && are_output_and_errors_joined() ? STDOUT_FILENO : STDERR_FILENO;
}

}  // namespace

AttachedConsole::AttachedConsole(bool keeps_output_clean)
    : output_{keeps_output_clean ? STDERR_FILENO : STDOUT_FILENO},
      errors_{descriptor_for_errors(keeps_output_clean)},
      // The keys are not the job's while the next command of a pipeline may want them.
      reader_(window(), output_.terminal.has_value(),
              [this](runtime::FromConsole command) { post(std::move(command)); }),
      writer_(output_.destination(), errors_.destination()) {
    // Neither berth in the background nor a rank of mpirun, which always is, may be stopped for
    // using the terminal.
    std::signal(SIGTTIN, SIG_IGN);
    std::signal(SIGTTOU, SIG_IGN);
}

const Terminal* AttachedConsole::window() const {
    if (output_.terminal) return &*output_.terminal;
    return errors_.terminal ? &*errors_.terminal : nullptr;
}

void AttachedConsole::on_start(runtime::TaskId task, runtime::TaskSpec& spec) {
    const std::filesystem::path stem = spec.plan.log_stem;
    if (stem.extension() != ".rank-0" || stem.parent_path().filename() != job_.folder()) {
        return;
    }
    attached_ = task;
    log_stem_ = stem;
    runtime::Attachment& attachment = spec.attachment.emplace();
    attachment.has_terminal_output = output_.terminal.has_value();
    attachment.has_terminal_errors = errors_.terminal.has_value();
    reader_.attach(attachment, job_.job_template->needs.request.checkpoints);
    // mpirun does not take this variable to other nodes.
    if (const auto kind = lookup(current_environment(), "TERM"); kind && window() != nullptr) {
        spec.plan.variables.push_back({"TERM", kind});
    }
}

void AttachedConsole::on(runtime::TaskId task, runtime::ConsoleEvent event) {
    std::visit(Overloaded{
                   [&](runtime::Output& output) {
                       writer_.write(
                           std::move(output), log_stem_,
                           [this, task](runtime::OutputShown shown) { post({task, shown}); });
                   },
                   [&](runtime::InputWanted /*wanted*/) { reader_.read_for(task); },
                   [&](runtime::Suspended /*suspended*/) {
                       std::ignore = writer_.catches_up_within(between_looks_for_signals);
                       reader_.suspend();
                       post({task, runtime::Continue{}});
                   },
               },
               event);
}

void AttachedConsole::on_end(runtime::TaskId task) {
    if (attached_ != task) return;
    attached_.reset();
    reader_.detach();
}

void AttachedConsole::post(runtime::FromConsole command) {
    const std::scoped_lock lock(mutex_);
    commands_.push_back(std::move(command));
    has_commands_.signal();
}

std::vector<runtime::FromConsole> AttachedConsole::take_commands() {
    const std::scoped_lock lock(mutex_);
    if (!commands_.empty()) has_commands_.clear();
    return std::exchange(commands_, {});
}

void AttachedConsole::flush() {
    if (has_given_up_on_reader_) return;
    while (!runtime::StopSignals::has_one_come()) {
        if (writer_.catches_up_within(between_looks_for_signals)) return;
    }
    has_given_up_on_reader_ = !writer_.catches_up_within(patience_with_reader);
}

}  // namespace berth::launcher
