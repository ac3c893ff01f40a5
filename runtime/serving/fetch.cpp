#include "runtime/serving/fetch.hpp"

#include "wire/http/client.hpp"

namespace berth::runtime {

wire::HttpResponse fetch(const wire::Address& address, std::string_view route) {
    constexpr double timeout_seconds = 10;
    wire::EventLoop loop;
    wire::HttpClient client(loop, address, timeout_seconds, largest_reply);
    wire::HttpResponse result;
    client.get(route, [&](wire::HttpResponse response) {
        result = std::move(response);
        loop.stop();
    });
    loop.run();
    return result;
}

}  // namespace berth::runtime
