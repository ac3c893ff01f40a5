#include "runtime/process/attached_streams.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <utility>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/overloaded.hpp"

namespace berth::runtime {
namespace {

/// Python does not see Ctrl-C while it waits in a collective. So that many in quick succession stop
/// the run, and one more does not wait for the grace.
constexpr int interrupts_that_stop_the_run = 3;
constexpr Seconds longest_pause_between_interrupts = 2;

struct Pipe {
    Descriptor reading;
    Descriptor writing;
};

Pipe new_pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Descriptor without_blocking(Descriptor end) {
    fcntl(end.number(), F_SETFL, O_NONBLOCK);
    return end;
}

std::optional<PseudoTerminal> terminal_for(const Attachment& attachment) {
    if (!attachment.has_terminal_output && !attachment.has_terminal_errors) return std::nullopt;
    return PseudoTerminal(attachment);
}

bool has_just_been_suspended(pid_t process) {
    siginfo_t child{};
    return waitid(P_PID, static_cast<id_t>(process), &child, WSTOPPED | WNOHANG) == 0 &&
           child.si_pid == process && child.si_status == SIGTSTP;
}

}  // namespace

AttachedStreams::AttachedStreams(const Attachment& attachment, const Channel& worker,
                                 TaskFiles::Streams& streams)
    : worker_(&worker),
      has_keys_(attachment.has_terminal_input),
      terminal_(terminal_for(attachment)),
      output_(divert(attachment, streams)) {
    if (terminal_ && has_keys_) {
        streams.input = terminal_->tasks_end();
        input_ = terminal_->supervisors_end();
    } else {
        Pipe pipe = new_pipe();
        streams.input = std::move(pipe.reading);
        input_ = without_blocking(std::move(pipe.writing));
    }
    send(InputWanted{});
}

OutputRelay AttachedStreams::divert(const Attachment& attachment,
                                    TaskFiles::Streams& streams) const {
    OutputRelay::Stream output = divert(streams.output, attachment.has_terminal_output);
    OutputRelay::Stream errors = divert(streams.errors, attachment.has_terminal_errors);
    if (attachment.merges_errors()) errors = {};
    return {std::move(output), std::move(errors)};
}

OutputRelay::Stream AttachedStreams::divert(Descriptor& stream, bool is_terminal) const {
    if (terminal_ && is_terminal) {
        return {terminal_->supervisors_end(), std::exchange(stream, terminal_->tasks_end()), true};
    }
    Pipe pipe = new_pipe();
    return {without_blocking(std::move(pipe.reading)),
            std::exchange(stream, std::move(pipe.writing))};
}

std::array<pollfd, 3> AttachedStreams::to_poll() const {
    const auto [output, errors] = output_.to_poll();
    return {output, errors, pollfd{unwritten_ ? input_.number() : -1, POLLOUT, 0}};
}

void AttachedStreams::serve(pid_t main) {
    write_input();
    output_.read();
    if (is_detached_) std::ignore = output_.take();
    if (!is_output_on_its_way_) send_output();
    if (has_keys_ && has_just_been_suspended(main)) send(Suspended{});
}

void AttachedStreams::send_output() {
    std::optional<Output> output = output_.take();
    is_output_on_its_way_ = output.has_value();
    if (output) send(std::move(*output));
}

void AttachedStreams::execute(const ConsoleCommand& command, pid_t main) {
    std::visit(Overloaded{[&](const Input& input) { take(input, main); },
                          [&](const OutputShown& shown) {
                              output_.close(shown);
                              is_output_on_its_way_ = false;
                          },
                          [&](Continue /*go on*/) { killpg(main, SIGCONT); }},
               command);
}

void AttachedStreams::take(Input input, pid_t main) {
    if (terminal_) terminal_->resize(input.size);
    if (terminal_ && has_keys_) {
        if (input.is_last) input.bytes += terminal_->end_of_input_key();
        input.is_last = false;
        count_interrupts(input.bytes, main);
    }
    unwritten_ = std::move(input);
}

void AttachedStreams::count_interrupts(std::string_view keys, pid_t main) {
    if (!terminal_) return;
    const std::optional<char> interrupt = terminal_->interrupt_key();
    for (const char key : keys) {
        const Seconds now = monotonic_seconds();
        const bool follows_one = std::exchange(was_last_key_an_interrupt_, key == interrupt) &&
                                 now < interrupted_at_ + longest_pause_between_interrupts;
        if (key != interrupt) continue;
        interrupted_at_ = now;
        unheeded_interrupts_ =
            follows_one && terminal_->is_plainly_running(main) ? unheeded_interrupts_ + 1 : 1;
        if (unheeded_interrupts_ == interrupts_that_stop_the_run) send(InterruptedByKey{});
        if (unheeded_interrupts_ == interrupts_that_stop_the_run + 1) send(InterruptedByKey{0});
    }
}

void AttachedStreams::write_input() {
    if (!unwritten_) return;
    std::string& bytes = unwritten_->bytes;
    const ssize_t count = bytes.empty() ? 0 : write(input_.number(), bytes.data(), bytes.size());
    if (count < 0 && errno == EAGAIN) return;
    if (count < 0) {
        unwritten_.reset();  // the task has closed its input, so no more is wanted
        return;
    }
    bytes.erase(0, static_cast<std::size_t>(count));
    if (!bytes.empty()) return;
    if (unwritten_->is_last) input_ = {};
    unwritten_.reset();
    send(InputWanted{});
}

void AttachedStreams::finish(ProcessExit& exit, Seconds grace) {
    output_.read_the_rest();
    send_output();
    const bool follows_interrupt =
        exit.time < interrupted_at_ + std::max(grace, longest_pause_between_interrupts) &&
        (was_last_key_an_interrupt_ || exit.signal == SIGINT);
    if (exit.code == 0 || !follows_interrupt) return;
    exit.was_stopped = true;
    send(InterruptedByKey{});
}

}  // namespace berth::runtime
