// As much of HTTP/1.1 as the inference protocols need.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "wire/inference/messages.hpp"

namespace berth::wire {

struct HttpRequest {
    std::string method;
    std::string target;
    Payload payload;
    std::string encoding;    ///< The Content-Encoding, in lower case.
    double received_at = 0;  ///< When its last byte came, in steady seconds.
};

struct HttpResponse {
    Status status = Status::none;
    Payload payload;                ///< If the status is `none`, this says what went wrong.
    std::string_view content_type;  ///< Empty for the payload's usual type.
    std::string fields;             ///< Further lines for the header, each ending in CRLF.

    /// What went wrong, for a response that is not `ok`.
    [[nodiscard]] std::string problem() const {
        if (status == Status::none) return payload.body;
        return "status " + std::to_string(static_cast<int>(status)) + ": " +
               read_error(payload.body);
    }

    [[nodiscard]] static HttpResponse of(const ProtocolError& error) {
        return {error.status(), {write_error(error.what())}};
    }
};

using Respond = std::function<void(HttpResponse)>;

/// The way back to a client. It takes either one `send`, or `begin_events`, `write`s and `end`.
class Reply {
public:
    virtual ~Reply() = default;

    virtual void send(HttpResponse response) = 0;

    /// Starts a stream of server-sent events. `fields` are as in HttpResponse.
    virtual void begin_events(std::string_view fields) = 0;
    virtual void write(std::string_view events) = 0;
    virtual void end() = 0;

    /// Whether the client reads too slowly. If so, `resume` is called when it has caught up.
    [[nodiscard]] virtual bool must_wait(std::function<void()> resume) = 0;

    /// The listener is called, from the loop, if the client hangs up before the answer is complete.
    virtual void on_leaving(std::function<void()> listener) = 0;
};

using SharedReply = std::shared_ptr<Reply>;

/// The parts of a request's target between its slashes, percent-decoded, and without a query.
[[nodiscard]] std::vector<std::string> path_of(std::string_view target);

[[nodiscard]] std::string percent_encoded(std::string_view name);

/// Throws ProtocolError if the request has another method.
void require_method(const HttpRequest& request, std::string_view method);

inline constexpr std::string_view prometheus_type = "text/plain; version=0.0.4; charset=utf-8";

struct Address {
    std::string host;
    int port = 0;
    std::string token;  ///< A bearer token; empty for none.

    /// For a server: its own user needs no token from this machine.
    bool admits_own_user = false;

    /// As in "node1:8000" and "[::1]:8000".
    [[nodiscard]] std::string text() const {
        const bool needs_brackets = host.find(':') != std::string::npos;
        return (needs_brackets ? "[" + host + "]" : host) + ":" + std::to_string(port);
    }
};

/// The address by which this machine reaches that host, or its name again if it has none.
[[nodiscard]] std::string numeric_host(const std::string& host);

/// Raises this process's limit on open files as far as it may, and returns it.
std::size_t raise_open_file_limit();

}  // namespace berth::wire
