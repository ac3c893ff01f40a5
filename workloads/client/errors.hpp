#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace berth::workloads {

/// A fault in the arguments or in the files that they name.
class BadInput : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Another rank is gone or silent, so the first cause is probably not here.
class PeerLost : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

[[nodiscard]] inline std::string last_system_error() {
    return std::generic_category().message(errno);
}

}  // namespace berth::workloads
