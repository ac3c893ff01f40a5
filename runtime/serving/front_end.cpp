#include "runtime/serving/front_end.hpp"

#include <utility>

#include "runtime/serving/inference_handler.hpp"

namespace berth::runtime {

FrontEnd::FrontEnd(ServiceSetting setting)
    : setting_(std::move(setting)),
      meter_(setting_),
      handler_(std::make_unique<InferenceHandler>(loop_, setting_, meter_,
                                                  std::bind_front(&FrontEnd::notify, this))),
      port_(handler_->port()),
      thread_([this] {
          try {
              loop_.run();
          } catch (const std::exception& error) {
              notify(FrontEndClosed{error.what()});
          }
      }) {}

FrontEnd::~FrontEnd() {
    stop();
}

void FrontEnd::attach(Endpoint endpoint) {
    loop_.post([this, endpoint = std::move(endpoint)] { handler_->attach(endpoint); });
}

void FrontEnd::use(ConnectionId link, std::size_t sharing) {
    loop_.post([=, this] {
        handler_->broker().links().use(link, sharing);
        handler_->broker().tend();
    });
}

void FrontEnd::retire(ConnectionId link) {
    loop_.post([=, this] { handler_->broker().links().retire(link); });
}

void FrontEnd::detach(ConnectionId link) {
    loop_.post([=, this] { handler_->detach(link); });
}

void FrontEnd::follow(Routing routing) {
    loop_.post([this, routing = std::move(routing)] { handler_->broker().follow(routing); });
}

void FrontEnd::close() {
    loop_.post([this] { handler_->close(); });
}

void FrontEnd::stop() {
    if (!thread_.joinable()) return;
    loop_.post([this] { handler_->stop(); });
    thread_.join();
}

void FrontEnd::notify(FrontEndEvent event) {
    const std::scoped_lock lock(mutex_);
    news_.push_back(std::move(event));
}

std::vector<FrontEndEvent> FrontEnd::take_events() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(news_, {});
}

}  // namespace berth::runtime
