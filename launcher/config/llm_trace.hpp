#pragma once

#include <filesystem>

#include "policies/simulation/simulated_engine.hpp"

namespace berth::launcher {

/// arrival_s, context_tokens, generated_tokens, and perhaps blocks, which names a prompt's blocks
/// of 512 tokens, as in "0 14-27". Blocks that have no name there get new ones. The result is in
/// order, and starts at 0. Throws InputError.
[[nodiscard]] std::vector<TracedRequest> read_llm_trace(const std::filesystem::path& path);

}  // namespace berth::launcher
