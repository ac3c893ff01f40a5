// What the two ends of a connection have in common. Only this folder's sources include it.
#pragma once

#include <array>
#include <charconv>
#include <limits>
#include <memory>
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/format.h>

#include "wire/http/event_loop.hpp"
#include "wire/http/http.hpp"

namespace berth::wire {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using ErrorCode = boost::system::error_code;
using Socket = asio::ip::tcp::socket;

inline constexpr double no_deadline = std::numeric_limits<double>::infinity();
inline constexpr std::string_view event_stream_type = "text/event-stream";
inline constexpr const char* json_length_field = "Inference-Header-Content-Length";

/// Reads requests or responses, and writes the other kind. It lives while an operation is pending.
template <bool ReadsRequests>
class Stream : public std::enable_shared_from_this<Stream<ReadsRequests>> {
public:
    explicit Stream(Socket opened) : socket(std::move(opened)), timer_(socket.get_executor()) {}
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    virtual ~Stream() = default;

    void close() {
        ErrorCode ignored;
        std::ignore = socket.close(ignored);
        timer_.cancel();
        deadline = no_deadline;
    }

protected:
    using Parser = http::parser<ReadsRequests, http::string_body>;

    /// Looks at `deadline` now and then, which costs less than setting a timer for each message.
    void watch() {
        timer_.expires_after(std::chrono::milliseconds(250));
        timer_.async_wait([self = this->shared_from_this()](const ErrorCode& cancelled) {
            if (!cancelled && steady_seconds() > self->deadline) self->on_deadline();
            if (!cancelled && self->socket.is_open()) self->watch();
        });
    }

    void expect_message() {
        constexpr std::uint32_t longest_header = 16U << 10U;
        parser = std::make_unique<Parser>();
        parser->header_limit(longest_header);
        parser->body_limit(std::numeric_limits<std::uint64_t>::max());
    }

    /// Does nothing while a read is pending.
    void read() {
        constexpr std::size_t little = 2U << 10U;
        constexpr std::size_t much = 64U << 10U;
        if (std::exchange(is_reading_, true)) return;
        const bool is_in_body = !parser || parser->is_header_done();
        if (!is_in_body && buffer.capacity() > much / 2) buffer.shrink_to_fit();
        socket.async_read_some(
            buffer.prepare(is_in_body ? much : little),
            [self = this->shared_from_this()](const ErrorCode& error, std::size_t count) {
                self->is_reading_ = false;
                self->buffer.commit(count);
                error ? self->on_failure(error) : self->on_read();
            });
    }

    /// Gives the parser what has come, but stops after a header, which may be refused.
    [[nodiscard]] ErrorCode parse() {
        const bool had_header = parser->is_header_done();
        ErrorCode error;
        while (buffer.size() > 0 && !error && !parser->is_done() &&
               parser->is_header_done() == had_header) {
            buffer.consume(parser->put(buffer.data(), error));
        }
        return error == http::error::need_more ? ErrorCode() : error;
    }

    [[nodiscard]] auto& message() const { return (*parser).get(); }

    /// So far, or as its header promises.
    [[nodiscard]] std::uint64_t body_bytes() const {
        return parser->content_length().value_or(message().body().size() + buffer.size());
    }

    [[nodiscard]] std::string_view field(const char* name) const {
        const auto value = message()[name];
        return {value.data(), value.size()};
    }

    /// A length that is no number becomes one that is too large.
    [[nodiscard]] Payload take_payload() {
        Payload payload{std::move(message().body())};
        if (const std::string_view text = field(json_length_field); !text.empty()) {
            std::size_t length = SIZE_MAX;
            const char* const end = std::to_address(text.end());
            payload.json_bytes =
                std::from_chars(text.data(), end, length).ptr == end ? length : SIZE_MAX;
        }
        return payload;
    }

    /// `head` is the first line and any fields beside those that describe the payload.
    void compose(std::string head, Payload payload, std::string_view content_type = {}) {
        if (content_type.empty()) {
            content_type = payload.json_bytes ? "application/octet-stream" : "application/json";
        }
        head_ = std::move(head);
        if (payload.json_bytes) {
            fmt::format_to(std::back_inserter(head_), "{}: {}\r\n", json_length_field,
                           *payload.json_bytes);
        }
        fmt::format_to(std::back_inserter(head_), "Content-Type: {}\r\nContent-Length: {}\r\n\r\n",
                       content_type, payload.body.size());
        body = std::move(payload.body);
    }

    /// For bytes that are already framed.
    void compose_raw(std::string& bytes) {
        head_.clear();
        body.swap(bytes);
        bytes.clear();
    }

    void write_composed() {
        asio::async_write(
            socket, std::array{asio::buffer(head_), asio::buffer(body)},
            [self = this->shared_from_this()](const ErrorCode& error, std::size_t /*count*/) {
                error ? self->on_failure(error) : self->on_written();
            });
    }

    Socket socket;
    boost::beast::flat_buffer buffer;
    std::unique_ptr<Parser> parser;  ///< Null between messages.
    std::string body;                ///< The body that was last composed.
    double deadline = no_deadline;

private:
    /// One of these follows each read and each write.
    virtual void on_read() = 0;
    virtual void on_written() = 0;
    virtual void on_failure(const ErrorCode& error) = 0;

    virtual void on_deadline() = 0;

    asio::steady_timer timer_;
    std::string head_;
    bool is_reading_ = false;
};

}  // namespace berth::wire
