// Results go to standard output, and everything else to standard error.
#pragma once

#include <string_view>

namespace berth {

/// Throws if it cannot be written, except to a reader that has gone, as `head` does.
void print_result(std::string_view text);

/// Never fails: a run must not end because nobody is watching it.
void print_status(std::string_view text);

void print_warning(std::string_view message);

}  // namespace berth
