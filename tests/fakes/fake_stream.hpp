// What the fake CUDA and the fake NCCL share. A stream does nothing until it is asked about, and
// then no more than it must, so host code that skips a wait gets stale numbers.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

/// Returns false while it is blocked.
using FakeTask = std::function<bool()>;

struct CUstream_st {  // NOLINT(readability-identifier-naming)
    std::deque<FakeTask> tasks;
    std::size_t done = 0;
    std::optional<std::vector<FakeTask>> captured;

    void push(FakeTask task) {
        if (captured) {
            captured->push_back(std::move(task));
        } else {
            tasks.push_back(std::move(task));
        }
    }

    bool run_one() {
        if (tasks.empty() || !tasks.front()()) return false;
        tasks.pop_front();
        ++done;
        return true;
    }
};

/// To standard error, if FAKE_TRACE is set.
inline void trace(const char* call) {
    if (std::getenv("FAKE_TRACE") != nullptr) std::fprintf(stderr, "fake: %s\n", call);
}
