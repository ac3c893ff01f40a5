#pragma once

#include "policies/llm/request.hpp"
#include "wire/openai/request.hpp"

namespace berth::runtime {

/// A request's prompt as routers see it. berth has no tokenizer, so it goes by the JSON text.
[[nodiscard]] Prompt prompt_of(const wire::OpenAiRequest& request);

}  // namespace berth::runtime
