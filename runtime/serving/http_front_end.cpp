#include "runtime/serving/http_front_end.hpp"

#include <utility>

namespace berth::runtime {

HttpFrontEnd::HttpFrontEnd(ServiceSetting setting, const MakeHandler& make_handler)
    : setting_(std::move(setting)),
      meter_(setting_),
      handler_(make_handler(loop_, setting_, meter_, std::bind_front(&HttpFrontEnd::notify, this))),
      port_(handler_->port()),
      thread_([this] {
          try {
              loop_.run();
          } catch (const std::exception& error) {
              notify(FrontEndClosed{error.what()});
          }
      }) {}

HttpFrontEnd::~HttpFrontEnd() {
    stop();
}

void HttpFrontEnd::attach(Endpoint endpoint) {
    loop_.post([this, endpoint = std::move(endpoint)] { handler_->attach(endpoint); });
}

void HttpFrontEnd::use(ConnectionId connection, std::size_t sharing) {
    loop_.post([=, this] { handler_->use(connection, sharing); });
}

void HttpFrontEnd::retire(ConnectionId connection) {
    loop_.post([=, this] { handler_->retire(connection); });
}

void HttpFrontEnd::detach(ConnectionId connection) {
    loop_.post([=, this] { handler_->detach(connection); });
}

void HttpFrontEnd::follow(Routing routing) {
    loop_.post([this, routing = std::move(routing)] { handler_->follow(routing); });
}

void HttpFrontEnd::close() {
    loop_.post([this] { handler_->close(); });
}

void HttpFrontEnd::stop() {
    if (!thread_.joinable()) return;
    loop_.post([this] { handler_->stop(); });
    thread_.join();
}

void HttpFrontEnd::notify(FrontEndEvent event) {
    const std::scoped_lock lock(mutex_);
    events_.push_back(std::move(event));
}

std::vector<FrontEndEvent> HttpFrontEnd::take_events() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(events_, {});
}

}  // namespace berth::runtime
