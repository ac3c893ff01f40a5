#pragma once

#include <array>
#include <span>
#include <vector>

#include "policies/llm/request.hpp"

namespace berth {

/// As much of a prompt as a batch keeps in memory for each of its lines.
struct PromptSketch {
    std::array<std::uint16_t, 16> prefixes{};
    float tokens = 0;
};

[[nodiscard]] PromptSketch sketch_of(const Prompt& prompt);

/// The indices of the prompts in the order in which to submit them: by prefix, and with some of
/// the shortest last.
[[nodiscard]] std::vector<std::uint32_t> batch_order(std::span<const PromptSketch> prompts);

}  // namespace berth
