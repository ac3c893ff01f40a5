#pragma once

#include <functional>
#include <memory>
#include <utility>

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming): Boost's name
}

namespace berth::wire {

using Task = std::function<void()>;

/// Seconds on a clock that is never stepped.
[[nodiscard]] double steady_seconds();

/// Boost.Asio, which takes long to compile, behind one small type. Tasks run on the thread that
/// calls `run`. Only `post` and `stop` may be called from another.
class EventLoop {
public:
    /// `helpers` is the number of threads for `offload`.
    explicit EventLoop(std::size_t helpers = 1);
    EventLoop(const EventLoop&) = delete;
    EventLoop& operator=(const EventLoop&) = delete;
    ~EventLoop();

    /// Returns after `stop`, once the helpers have done what they were doing.
    void run();
    void stop();

    void post(Task task);
    void after(double seconds, Task task);

    /// `work` runs on a helper, and `then` here.
    void offload(Task work, Task then);

    [[nodiscard]] boost::asio::io_context& context();

private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

/// Makes tasks that do nothing once their owner, of which this is a member, is gone.
class Lifetime {
public:
    template <typename Function>
    [[nodiscard]] auto guard(Function function) const {
        return [alive = std::weak_ptr(alive_),
                function = std::move(function)](auto&&... arguments) mutable {
            if (!alive.expired()) function(std::forward<decltype(arguments)>(arguments)...);
        };
    }

private:
    std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace berth::wire
