#pragma once

#include <sys/eventfd.h>

#include "base/descriptor.hpp"
#include "base/errors.hpp"

namespace berth::inline base {

/// Lets one thread end another's `wait_for`.
class Wakeup {
public:
    Wakeup() {
        if (!counter_) throw_errno("cannot make an eventfd");
    }

    [[nodiscard]] pollfd to_poll() const { return {counter_.number(), POLLIN, 0}; }
    void signal() const { eventfd_write(counter_.number(), 1); }

    void clear() const {
        eventfd_t count = 0;
        eventfd_read(counter_.number(), &count);
    }

private:
    Descriptor counter_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

}  // namespace berth::inline base
