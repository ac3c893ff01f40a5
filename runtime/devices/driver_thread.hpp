// A call into a GPU's driver can take seconds, or never return, and cannot be cancelled. So each is
// made on a thread that nobody has to wait for.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/clock.hpp"

namespace berth::runtime {

/// Signals are left to the other threads, so that none interrupts the driver.
[[nodiscard]] std::thread start_thread_without_signals(std::function<void()> body);

/// Lets go of a thread that is inside a driver. The process then exits without running
/// destructors, since a library's could wait for that thread, or free what it is using.
void abandon_thread(std::thread& thread);

/// A thread that makes one call each time it is asked to. The call must not throw, and must own all
/// that it uses, since it may outlive this object.
template <typename Result>
class DriverThread {
public:
    explicit DriverThread(std::function<Result()> call)
        : thread_(start_thread_without_signals(
              [shared = shared_, call = std::move(call)] { serve(*shared, call); })) {}
    DriverThread(const DriverThread&) = delete;
    DriverThread& operator=(const DriverThread&) = delete;

    ~DriverThread() {
        std::unique_lock lock(shared_->mutex);
        shared_->must_end = true;
        const bool is_in_call = shared_->is_asked;
        lock.unlock();
        shared_->changed.notify_all();
        if (is_in_call) {
            abandon_thread(thread_);
        } else {
            thread_.join();
        }
    }

    /// Does nothing while an earlier call's result has yet to be taken.
    void ask() {
        if (asked_at_) return;
        asked_at_ = monotonic_seconds();
        {
            const std::scoped_lock lock(shared_->mutex);
            shared_->is_asked = true;
        }
        shared_->changed.notify_all();
    }

    /// When the call was asked for, on the monotonic clock; nothing if no result is outstanding.
    [[nodiscard]] std::optional<Seconds> asked_at() const { return asked_at_; }

    /// The outstanding result, if it comes within `patience`.
    [[nodiscard]] std::optional<Result> take(Seconds patience = 0) {
        if (!asked_at_) return std::nullopt;
        std::unique_lock lock(shared_->mutex);
        if (patience > 0) {
            shared_->changed.wait_for(lock, std::chrono::duration<double>(patience),
                                      [&] { return !shared_->is_asked; });
        }
        if (shared_->is_asked) return std::nullopt;
        asked_at_.reset();
        return std::move(shared_->result);
    }

private:
    struct Shared {
        std::mutex mutex;
        std::condition_variable changed;
        bool is_asked = false;
        bool must_end = false;
        Result result;
    };

    static void serve(Shared& shared, const std::function<Result()>& call) {
        std::unique_lock lock(shared.mutex);
        while (true) {
            shared.changed.wait(lock, [&] { return shared.is_asked || shared.must_end; });
            if (shared.must_end) return;
            lock.unlock();
            Result result = call();
            lock.lock();
            shared.result = std::move(result);
            shared.is_asked = false;
            shared.changed.notify_all();
        }
    }

    std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
    std::optional<Seconds> asked_at_;
    std::thread thread_;
};

}  // namespace berth::runtime
