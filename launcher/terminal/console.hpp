// Results go to standard output, and everything else to standard error.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace berth::launcher {

/// A standard stream that was closed would otherwise come to mean the next file to be opened.
void open_closed_streams();

/// Throws if it cannot be written, except to a reader that has gone, as `head` does.
void print_result(std::string_view text);

/// Never fails: a run must not end because nobody is watching it.
void print_status(std::string_view text);

void print_warning(std::string_view message);

/// Lines that stay at the foot of a terminal, while `print_status` goes on above them. There may be
/// one at a time. From its first drawing on, what is printed appears with the next.
class Footer {
public:
    explicit Footer(std::FILE* stream) : stream_(stream) {}
    Footer(const Footer&) = delete;
    Footer& operator=(const Footer&) = delete;
    ~Footer();

    /// The lines must fit the screen's height, with two to spare.
    void draw(std::string_view lines);

private:
    std::FILE* stream_;
    std::string shown_;
};

}  // namespace berth::launcher
