#include "wire/http/client.hpp"

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>

#include "wire/http/stream.hpp"

namespace berth::wire {

/// After a failure it is not used again, so nothing that is still pending can meet a later message.
class HttpClient::Exchange final : public Stream<false> {
public:
    explicit Exchange(const HttpClient& client)
        : Stream(Socket(client.loop_->context())),
          client_(&client),
          resolver_(client.loop_->context()) {}

    [[nodiscard]] bool is_spent() const { return is_spent_; }

    void abandon() {
        is_spent_ = true;
        respond_ = nullptr;
        close();
    }

    void start(std::string head, Payload payload, Respond respond, OnPiece on_piece) {
        respond_ = std::move(respond);
        on_piece_ = std::move(on_piece);
        is_paused_ = false;
        deadline = steady_seconds() + client_->timeout_;
        may_be_stale_ = socket.is_open();
        compose(std::move(head), std::move(payload));
        may_be_stale_ ? write_composed() : connect();
    }

    void pause() {
        is_paused_ = true;
        deadline = no_deadline;
    }

    void resume() {
        if (!std::exchange(is_paused_, false) || !respond_) return;
        deadline = steady_seconds() + client_->timeout_;
        read();
    }

private:
    void connect() {
        const auto self = std::static_pointer_cast<Exchange>(shared_from_this());
        const auto connected = [self](const ErrorCode& error, const auto&... /*endpoint*/) {
            if (error || self->is_spent_) {
                self->on_failure(error);
                return;
            }
            ErrorCode ignored;
            std::ignore = self->socket.set_option(asio::ip::tcp::no_delay(true), ignored);
            self->write_composed();
        };
        const std::string& host = client_->address_.host;
        const int port = client_->address_.port;
        ErrorCode is_a_name;
        if (const auto number = asio::ip::make_address(host, is_a_name); !is_a_name) {
            socket.async_connect({number, static_cast<std::uint16_t>(port)}, connected);
            watch();
            return;
        }
        resolver_.async_resolve(host, std::to_string(port),
                                [self, connected](const ErrorCode& error, const auto& found) {
                                    if (error || self->is_spent_) {
                                        self->on_failure(error);
                                        return;
                                    }
                                    asio::async_connect(self->socket, found, connected);
                                    self->watch();
                                });
    }

    void on_written() override {
        expect_message();
        read();
    }

    void on_read() override {
        if (is_spent_) return;
        may_be_stale_ = false;
        std::string().swap(body);  // it will not be sent again
        ErrorCode error = parse();
        if (!error && parser->is_header_done()) {
            error = body_bytes() > client_->largest_body_ ? http::error::body_limit : parse();
        }
        if (!error && is_event_stream()) hand_over_piece();
        if (is_spent_) return;
        if (error) {
            on_failure(error);
        } else if (parser->is_done()) {
            finish();
        } else if (!is_paused_) {
            read();
        }
    }

    [[nodiscard]] bool is_event_stream() const {
        return on_piece_ && parser->is_header_done() && message().result() == http::status::ok &&
               field("Content-Type").starts_with(event_stream_type);
    }

    void hand_over_piece() {
        std::string& piece = message().body();
        if (piece.empty()) return;
        deadline = steady_seconds() + client_->timeout_;
        on_piece_(piece);
        piece.clear();
    }

    void on_failure(const ErrorCode& error) override {
        if (is_spent_) return;
        if (std::exchange(may_be_stale_, false)) {
            // The server may have hung up while the connection was idle.
            ErrorCode ignored;
            std::ignore = socket.close(ignored);
            connect();
        } else if (error == asio::error::eof && parser && parser->is_header_done() &&
                   parser->need_eof()) {
            finish();
        } else {
            fail(error.message());
        }
    }

    void on_deadline() override {
        fail(fmt::format("no answer came in {:g} s", client_->timeout_));
    }

    void fail(std::string cause) {
        const Respond respond = std::exchange(respond_, nullptr);
        abandon();
        if (respond) respond({Status::none, {std::move(cause)}});
    }

    void finish() {
        HttpResponse response{static_cast<Status>(message().result_int()), take_payload()};
        const Respond respond = std::exchange(respond_, nullptr);
        if (!parser->keep_alive() || buffer.size() > 0) abandon();
        parser.reset();
        deadline = no_deadline;
        respond(std::move(response));
    }

    const HttpClient* client_;
    asio::ip::tcp::resolver resolver_;
    Respond respond_;
    OnPiece on_piece_;
    bool is_paused_ = false;
    bool may_be_stale_ = false;
    bool is_spent_ = false;
};

HttpClient::HttpClient(EventLoop& loop, Address address, double timeout, std::size_t largest_body)
    : loop_(&loop),
      address_(std::move(address)),
      fields_(fmt::format("Host: {}\r\n", address_.text())),
      timeout_(timeout),
      largest_body_(largest_body) {
    if (!address_.token.empty()) {
        fields_ += fmt::format("Authorization: Bearer {}\r\n", address_.token);
    }
}

// NOLINTNEXTLINE(bugprone-exception-escape): cancelling a timer does not fail.
HttpClient::~HttpClient() {
    if (exchange_) exchange_->abandon();
}

void HttpClient::send(std::string_view method, std::string_view target, Payload payload,
                      Respond respond, OnPiece on_piece) {
    if (!exchange_ || exchange_->is_spent()) exchange_ = std::make_shared<Exchange>(*this);
    exchange_->start(fmt::format("{} {} HTTP/1.1\r\n{}", method, target, fields_),
                     std::move(payload), std::move(respond), std::move(on_piece));
}

void HttpClient::pause() {
    exchange_->pause();
}

void HttpClient::resume() {
    exchange_->resume();
}

}  // namespace berth::wire
