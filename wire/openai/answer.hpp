// What a server of OpenAI's API answers: its errors, its models, and its counts of tokens.
#pragma once

#include <vector>

#include "wire/http/http.hpp"
#include "wire/openai/json_span.hpp"

namespace berth::wire {

struct Usage {
    std::int64_t prompt_tokens = 0;
    std::int64_t completion_tokens = 0;
    std::optional<std::int64_t> cached_tokens;
};

/// From the member `usage` of an answer or an event; nothing if it has no counts.
[[nodiscard]] std::optional<Usage> read_usage(JsonSpan usage);

/// Whether a choice has been cut short, as vLLM and SGLang do when they are stopped.
[[nodiscard]] inline bool means_aborted(JsonSpan finish_reason) {
    return finish_reason.is("abort");
}

/// The names in the answer to GET /v1/models.
[[nodiscard]] std::vector<std::string> models_in(std::string_view body);

/// The message of an error in any of the forms that engines use, or else the start of the body.
[[nodiscard]] std::string openai_problem(const HttpResponse& response);

/// As in {"error":{"message":...}}, which is both the body of a response and an event's data.
[[nodiscard]] std::string openai_error(const ProtocolError& error);
[[nodiscard]] HttpResponse openai_refusal(const ProtocolError& error);

/// In quotes and escaped, with U+FFFD for bytes that are not UTF-8.
[[nodiscard]] std::string json_string(std::string_view text);

}  // namespace berth::wire
