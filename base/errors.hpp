#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace berth::inline base {

/// A fault in what the user gave. The message says where, what, and what to do.
class InputError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Throws the failure in `errno`, as in "cannot open x: Permission denied".
[[noreturn]] inline void throw_errno(const std::string& what) {
    throw std::system_error(errno, std::generic_category(), what);
}

[[nodiscard]] inline std::string errno_text() {
    return std::generic_category().message(errno);
}

}  // namespace berth::inline base
