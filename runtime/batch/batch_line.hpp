// One line of a file in OpenAI's batch format, and the row that answers it.
#pragma once

#include "wire/http/http.hpp"
#include "wire/openai/request.hpp"

namespace berth::runtime {

struct BatchLine {
    /// Throws ProtocolError, with the remedy.
    [[nodiscard]] static BatchLine read(std::string_view text);

    std::string custom_id;
    wire::OpenAiRequest request;

    /// Of the route and the body. A row keeps it, so that a line that has changed is noticed.
    std::uint64_t fingerprint = 0;
};

/// With its newline. The body of a response must be JSON.
[[nodiscard]] std::string result_row(std::string_view custom_id, std::uint64_t fingerprint,
                                     const wire::HttpResponse& response);

struct ResultKey {
    /// Nothing if the text is no row of `result_row`'s.
    [[nodiscard]] static std::optional<ResultKey> read(std::string_view row);

    std::string custom_id;
    std::uint64_t fingerprint = 0;
    bool is_error = false;
};

}  // namespace berth::runtime
