#include "launcher/terminal/console.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include "base/errors.hpp"

namespace berth::launcher {
namespace {

constexpr const char* erase_below = "\r\033[J";
constexpr const char* wrap_off = "\033[?7l";
constexpr const char* wrap_on = "\033[?7h";

/// What is to go above the footer, while there is one. A burst of lines then costs one drawing.
std::optional<std::string> held_back;

bool write_to(std::FILE* stream, std::string_view text) {
    return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
           std::fflush(stream) == 0;
}

}  // namespace

void open_closed_streams() {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
    }
}

void print_result(std::string_view text) {
    if (!write_to(stdout, text) && errno != EPIPE) throw_errno("cannot write to standard output");
}

void print_status(std::string_view text) {
    if (held_back) {
        *held_back += text;
    } else {
        write_to(stderr, text);
    }
}

void print_warning(std::string_view message) {
    print_status(fmt::format("berth: warning: {}\n", message));
}

Footer::~Footer() {
    if (!shown_.empty()) write_to(stream_, erase_below);
    if (held_back) write_to(stream_, *held_back);
    held_back.reset();
}

// The cursor rests on a blank line above the footer. So what mpirun or a library prints is never
// erased, and neither is anything when the terminal is resized.
void Footer::draw(std::string_view lines) {
    const std::string above = held_back.value_or("");
    held_back = "";
    if (above.empty() && lines == shown_) return;
    std::string text = (shown_.empty() ? "" : erase_below) + above;
    if (!lines.empty()) {
        text += fmt::format("{}\n{}{}\033[{}A", wrap_off, lines, wrap_on,
                            std::ranges::count(lines, '\n') + 1);
    }
    shown_ = lines;
    write_to(stream_, text);
}

}  // namespace berth::launcher
