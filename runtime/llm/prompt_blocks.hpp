#pragma once

#include "policies/llm/request.hpp"
#include "wire/openai/request.hpp"

namespace berth::runtime {

/// berth has no tokenizer, so it estimates tokens from the length of the JSON text.
inline constexpr double bytes_per_token = 4;

/// A request's prompt as routers see it.
[[nodiscard]] Prompt prompt_of(const wire::OpenAiRequest& request);

}  // namespace berth::runtime
