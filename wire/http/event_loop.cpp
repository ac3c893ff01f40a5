#include "wire/http/event_loop.hpp"

#include <chrono>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

namespace berth::wire {

namespace asio = boost::asio;

double steady_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

struct EventLoop::Parts {
    explicit Parts(std::size_t count) : helpers(count) {}

    asio::io_context context{1};
    asio::thread_pool helpers;
};

EventLoop::EventLoop(std::size_t helpers) : parts_(std::make_unique<Parts>(helpers)) {}

EventLoop::~EventLoop() = default;

void EventLoop::run() {
    const auto keeps_running = asio::make_work_guard(parts_->context);
    parts_->context.run();
    parts_->helpers.stop();
    parts_->helpers.join();
}

void EventLoop::stop() {
    parts_->context.stop();
}

void EventLoop::post(Task task) {
    asio::post(parts_->context, std::move(task));
}

void EventLoop::after(double seconds, Task task) {
    const std::chrono::duration<double> delay(seconds);
    auto timer = std::make_shared<asio::steady_timer>(
        parts_->context, std::chrono::duration_cast<std::chrono::nanoseconds>(delay));
    timer->async_wait([timer, task = std::move(task)](const auto& /*error*/) { task(); });
}

void EventLoop::offload(Task work, Task then) {
    // Both go back, so that what they hold is let go on the loop's thread.
    asio::post(parts_->helpers, [this, work = std::move(work), then = std::move(then)]() mutable {
        work();
        post([done = std::exchange(work, {}), then = std::exchange(then, {})] { then(); });
    });
}

asio::io_context& EventLoop::context() {
    return parts_->context;
}

}  // namespace berth::wire
