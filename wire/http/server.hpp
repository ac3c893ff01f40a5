#pragma once

#include "wire/http/event_loop.hpp"
#include "wire/http/http.hpp"

namespace berth::wire {

struct ServerLimits {
    std::size_t largest_body = std::size_t{64} << 20U;

    /// For the bodies of all requests and responses in flight. Past half of it, only small requests
    /// are read.
    std::size_t memory = std::size_t{512} << 20U;

    /// Seconds for which a client may stall in the middle of a message.
    double patience = 10;
};

/// Whether every address of that host is one that only this machine can reach. Throws as below.
[[nodiscard]] bool is_loopback(const std::string& host);

/// A server must last for as long as its loop runs. When it is short of descriptors, it hangs up on
/// the client that has been quiet for longest, and first on those that it has not let in.
class HttpServer {
public:
    using Handler = std::function<void(HttpRequest, const SharedReply&)>;

    /// Port 0 is any free one. With a token, a request that lacks it is refused before its body is
    /// read. Throws std::runtime_error if it cannot listen.
    HttpServer(EventLoop& loop, const Address& address, ServerLimits limits, Handler handler);
    HttpServer(const HttpServer&) = delete;
    HttpServer& operator=(const HttpServer&) = delete;
    ~HttpServer();

    [[nodiscard]] int port() const;

    /// The connections on which a request has been let in.
    [[nodiscard]] std::size_t known_connections() const;

    /// The connections that have a request in hand, or are sending its answer.
    [[nodiscard]] std::size_t busy_connections() const;

    /// Is told of each request that the server itself turns away.
    void on_refusal(std::function<void(Status)> listener);

    /// Words those refusals. At first they are in the Open Inference Protocol's form.
    void word_refusals_with(std::function<HttpResponse(const ProtocolError&)> wording);

    struct Listener;

private:
    std::shared_ptr<Listener> listener_;
};

}  // namespace berth::wire
