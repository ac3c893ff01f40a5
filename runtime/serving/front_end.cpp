#include "runtime/serving/front_end.hpp"

#include <utility>

#include "runtime/serving/front_desk.hpp"

namespace berth {

FrontEnd::FrontEnd(ServiceSetting setting)
    : setting_(std::move(setting)),
      meter_(setting_),
      desk_(std::make_unique<FrontDesk>(loop_, setting_, meter_,
                                        std::bind_front(&FrontEnd::tell, this))),
      port_(desk_->port()),
      thread_([this] {
          try {
              loop_.run();
          } catch (const std::exception& error) {
              tell(FrontEndClosed{error.what()});
          }
      }) {}

FrontEnd::~FrontEnd() {
    stop();
}

void FrontEnd::attach(Endpoint endpoint) {
    loop_.post([this, endpoint = std::move(endpoint)] { desk_->attach(endpoint); });
}

void FrontEnd::use(LinkId link, std::size_t sharing) {
    loop_.post([=, this] {
        desk_->switchboard().links().use(link, sharing);
        desk_->switchboard().tend();
    });
}

void FrontEnd::retire(LinkId link) {
    loop_.post([=, this] { desk_->switchboard().links().retire(link); });
}

void FrontEnd::detach(LinkId link) {
    loop_.post([=, this] { desk_->detach(link); });
}

void FrontEnd::follow(Routing routing) {
    loop_.post([this, routing = std::move(routing)] { desk_->switchboard().follow(routing); });
}

void FrontEnd::close() {
    loop_.post([this] { desk_->close(); });
}

void FrontEnd::stop() {
    if (!thread_.joinable()) return;
    loop_.post([this] { desk_->stop(); });
    thread_.join();
}

void FrontEnd::tell(ServiceNews news) {
    const std::scoped_lock lock(mutex_);
    news_.push_back(std::move(news));
}

std::vector<ServiceNews> FrontEnd::take_news() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(news_, {});
}

}  // namespace berth
