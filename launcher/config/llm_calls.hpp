// The requests that `berth load` sends a language model: made up, or from a user's file.
#pragma once

#include <filesystem>

#include "analysis/text/json.hpp"
#include "policies/llm/request.hpp"

namespace berth::launcher {

/// A request that names no model yet.
struct DraftCall {
    std::string route;
    analysis::Json body;
};

/// Common words, each of which is one token to most models. Equal names give equal words.
[[nodiscard]] std::string made_up_words(BlockName name, std::size_t count);

/// Prompts that begin with the same blocks begin with the same words.
[[nodiscard]] std::string made_up_words(const Prompt& prompt, std::uint64_t seed);

[[nodiscard]] DraftCall call_with_prompt(std::string_view route, std::string prompt,
                                         std::int64_t output_tokens);

/// The lines of a file in OpenAI's batch format. Throws InputError.
[[nodiscard]] std::vector<DraftCall> read_draft_calls(const std::filesystem::path& path);

}  // namespace berth::launcher
