// As much of HTTP/1.1 as the inference protocol needs.
#pragma once

#include <functional>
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
