// Finds the most host memory that a supervisor's descendants held at once.
//
// The kernel keeps the peak of each process, which is the whole answer for a task of one process,
// however short. Processes that run side by side are sampled, by their proportional set sizes, so
// that the pages which forked data loaders share count once.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "policies/core/time.hpp"

namespace berth::runtime {

class RamWatch {
public:
    RamWatch();

    /// When to call `look` next. A task that has ended by then costs nothing.
    [[nodiscard]] Seconds due() const { return due_; }

    /// Measures one process at most, since a large one takes long and a stop must not wait.
    void look();

    /// `usage` is what wait4 gave for a child.
    void note_reaped(const rusage& usage);

    [[nodiscard]] std::uint64_t peak_bytes() const { return peak_bytes_; }

    /// For a task that still runs, the kernel's peaks of whose processes are not in yet.
    [[nodiscard]] std::uint64_t peak_bytes_so_far() const;

private:
    struct Share {
        pid_t pid = 0;
        std::uint64_t bytes = 0;
    };

    void begin_sample();
    void end_sample();

    Seconds started_;
    Seconds due_;
    Seconds paid_for_at_ = -never;  ///< When the time spent on looks is back within its share.
    std::vector<pid_t> unread_;
    std::vector<Share> shares_;
    std::uint64_t peak_bytes_ = 0;
};

}  // namespace berth::runtime
