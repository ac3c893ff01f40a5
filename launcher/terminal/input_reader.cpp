#include "launcher/terminal/input_reader.hpp"

#include <unistd.h>

#include <array>
#include <csignal>

namespace berth::launcher {
namespace {

/// No signal tells one of mpirun's ranks of a new window size, or of coming to the foreground.
constexpr Seconds between_looks_at_terminal = 0.1;

constexpr std::size_t input_batch_bytes = std::size_t{64} << 10U;

/// Nothing while a program such as less, or the shell's prompt, is reading single keys.
std::optional<termios> modes_if_reading_lines(const Terminal& terminal) {
    termios modes{};
    const bool reads_keys =
        tcgetattr(terminal.device(), &modes) == 0 && (modes.c_lflag & ICANON) == 0;
    return reads_keys ? std::nullopt : std::optional(modes);
}

}  // namespace

InputReader::InputReader(const Terminal* window, bool passes_keys, Send send)
    : keyboard_(Terminal::behind(STDIN_FILENO)), window_(window), send_(std::move(send)) {
    if (keyboard_ && passes_keys) raw_mode_.emplace(keyboard_->device());
}

InputReader::~InputReader() {
    thread_.request_stop();
    changed_.signal();
}

void InputReader::attach(runtime::Attachment& attachment, bool keeps_interrupt) {
    const std::scoped_lock lock(mutex_);
    is_attached_ = true;
    keeps_interrupt_ = keeps_interrupt;
    is_at_end_ = false;
    attachment.size = size_ = window_size();
    attachment.has_terminal_input = raw_mode_.has_value();
    if (const auto modes = keyboard_ ? modes_if_reading_lines(*keyboard_) : std::nullopt) {
        attachment.control_keys.assign(std::begin(modes->c_cc), std::end(modes->c_cc));
    }
    keep_terminal_raw();
    if (!thread_.joinable()) {
        thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
    }
}

void InputReader::read_for(runtime::TaskId task) {
    const std::scoped_lock lock(mutex_);
    wanted_by_ = task;
    changed_.signal();
}

void InputReader::detach() {
    const std::scoped_lock lock(mutex_);
    is_attached_ = false;
    wanted_by_.reset();
    keep_terminal_raw();
}

void InputReader::suspend() {
    const std::scoped_lock lock(mutex_);
    if (!raw_mode_ || tcgetpgrp(STDIN_FILENO) != getpgrp()) return;
    raw_mode_->leave();
    kill(0, SIGTSTP);
    keep_terminal_raw();
}

void InputReader::keep_terminal_raw() {
    if (!raw_mode_ || !keyboard_) return;
    if (is_attached_ && !is_at_end_ && keyboard_->is_in_foreground()) {
        raw_mode_->enter(keeps_interrupt_);
    } else {
        raw_mode_->leave();
    }
}

bool InputReader::may_read() const {
    if (!wanted_by_ || is_at_end_) return false;
    return !keyboard_ ||
           (keyboard_->is_in_foreground() && (raw_mode_ || modes_if_reading_lines(*keyboard_)));
}

void InputReader::serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
        keep_terminal_raw();
        std::array sources{changed_.to_poll(), pollfd{may_read() ? STDIN_FILENO : -1, POLLIN, 0}};
        lock.unlock();
        wait_for(sources, keyboard_ || window_ != nullptr ? between_looks_at_terminal : never);
        changed_.clear();
        lock.lock();

        std::optional<std::string> bytes;
        if (sources[1].revents != 0 && may_read()) {
            lock.unlock();
            bytes = read();
            lock.lock();
        }
        pass_on({bytes.value_or(""), bytes && bytes->empty(), window_size()});
    }
}

/// Empty at the end of the input, and nothing if there is nothing yet.
std::optional<std::string> InputReader::read() const {
    std::string bytes(input_batch_bytes, '\0');
    const ssize_t count = ::read(STDIN_FILENO, bytes.data(), bytes.size());
    if (count < 0 &&
        (errno == EAGAIN || errno == EINTR || (keyboard_ && !keyboard_->is_in_foreground()))) {
        return std::nullopt;
    }
    bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    return bytes;
}

void InputReader::pass_on(runtime::Input input) {
    if (!wanted_by_ || (input.bytes.empty() && !input.is_last && input.size == size_)) return;
    is_at_end_ |= input.is_last;
    size_ = input.size;
    send_({*wanted_by_, std::move(input)});
    wanted_by_.reset();
}

runtime::WindowSize InputReader::window_size() const {
    if (window_ == nullptr) return {};
    const analysis::Screen screen = window_->size();
    return {static_cast<std::uint16_t>(screen.rows), static_cast<std::uint16_t>(screen.columns)};
}

}  // namespace berth::launcher
