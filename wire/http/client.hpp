#pragma once

#include "wire/http/event_loop.hpp"
#include "wire/http/http.hpp"

namespace berth::wire {

/// One connection, made when it is first needed and again whenever the server has hung up.
class HttpClient {
public:
    using OnPiece = std::function<void(std::string_view)>;

    /// `timeout` is in seconds, for a whole exchange, or for each piece of a stream.
    HttpClient(EventLoop& loop, Address address, double timeout, std::size_t largest_body);
    HttpClient(const HttpClient&) = delete;
    HttpClient& operator=(const HttpClient&) = delete;
    ~HttpClient();

    /// One at a time. `respond` is called later, unless the client has been destroyed, and may
    /// destroy it.
    void get(std::string_view target, Respond respond) {
        send("GET", target, {}, std::move(respond), nullptr);
    }

    /// If the answer is a stream of server-sent events, `on_piece` gets its bytes as they come, and
    /// `respond` an empty body at its end. `on_piece` too may destroy the client.
    void post(std::string_view target, Payload payload, Respond respond,
              OnPiece on_piece = nullptr) {
        send("POST", target, std::move(payload), std::move(respond), std::move(on_piece));
    }

    /// From within `on_piece`: no more is read, and no time runs out, until `resume`.
    void pause();
    void resume();

private:
    class Exchange;

    void send(std::string_view method, std::string_view target, Payload payload, Respond respond,
              OnPiece on_piece);

    EventLoop* loop_;
    Address address_;
    std::string fields_;
    double timeout_;
    std::size_t largest_body_;
    std::shared_ptr<Exchange> exchange_;
};

}  // namespace berth::wire
