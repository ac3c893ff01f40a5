#include "wire/openai/answer.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "wire/inference/json_outline.hpp"

namespace berth::wire {
namespace {

/// A replica's counts are summed for a week, so one that is absurd must not overflow them.
std::optional<std::int64_t> token_count(JsonSpan value) {
    const auto count = value.integer();
    return count >= 0 && count <= INT32_MAX ? count : std::nullopt;
}

std::pair<std::string_view, std::string_view> type_and_code(Status status) {
    switch (status) {
        case Status::unauthorised: return {"invalid_request_error", "invalid_api_key"};
        case Status::not_found: return {"invalid_request_error", "not_found"};
        case Status::too_many: return {"rate_limit_error", "rate_limit_exceeded"};
        case Status::unavailable: return {"server_error", "service_unavailable"};
        case Status::failed:
        case Status::bad_gateway: return {"server_error", "replica_failed"};
        default: return {"invalid_request_error", "invalid_request"};
    }
}

}  // namespace

std::optional<Usage> read_usage(JsonSpan usage) {
    const auto prompt = token_count(usage["prompt_tokens"]);
    if (!prompt) return std::nullopt;
    const auto cached = token_count(usage["prompt_tokens_details"]["cached_tokens"]);
    return Usage{*prompt, token_count(usage["completion_tokens"]).value_or(0),
                 cached <= prompt ? cached : prompt};
}

std::vector<std::string> models_in(std::string_view body) {
    std::vector<std::string> names;
    JsonSpan::if_valid(body)["data"].each_item([&](JsonSpan model) {
        if (auto name = model["id"].string()) names.push_back(std::move(*name));
    });
    return names;
}

std::string openai_problem(const HttpResponse& response) {
    constexpr std::size_t longest = 300;
    if (response.status == Status::none) return response.payload.body;
    const JsonSpan body = JsonSpan::if_valid(response.payload.body);
    std::string message = response.payload.body.substr(0, longest);
    for (const JsonSpan place :
         {body["detail"], body["message"], body["error"], body["error"]["message"]}) {
        message = place.string().value_or(message).substr(0, longest);
    }
    return fmt::format("status {}: {}", static_cast<int>(response.status), message);
}

std::string openai_error(const ProtocolError& error) {
    const auto [type, code] = type_and_code(error.status());
    return fmt::format(R"({{"error":{{"message":{},"type":"{}","param":null,"code":"{}"}}}})",
                       json_string(error.what()), type, code);
}

HttpResponse openai_refusal(const ProtocolError& error) {
    const bool will_pass =
        error.status() == Status::too_many || error.status() == Status::unavailable;
    return {error.status(), {openai_error(error)}, {}, will_pass ? "Retry-After: 1\r\n" : ""};
}

std::string json_string(std::string_view text) {
    return json_text(text);
}

}  // namespace berth::wire
