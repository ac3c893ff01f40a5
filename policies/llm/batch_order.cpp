#include "policies/llm/batch_order.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace berth {

PromptSketch sketch_of(const Prompt& prompt) {
    PromptSketch sketch{.tokens = static_cast<float>(prompt.tokens)};
    // The names of the first 1, 2, 4, ... blocks. A prompt that ends sooner leaves zeros.
    for (std::size_t i = 0; i < sketch.prefixes.size() && (1U << i) <= prompt.blocks.size(); ++i) {
        const BlockName mixed = (prompt.blocks[(1U << i) - 1] + 1) * 0x9e3779b97f4a7c15U;
        sketch.prefixes[i] = std::max<std::uint16_t>(1, static_cast<std::uint16_t>(mixed >> 48U));
    }
    return sketch;
}

std::vector<std::uint32_t> batch_order(std::span<const PromptSketch> prompts) {
    std::vector<std::uint32_t> order(prompts.size());
    std::iota(order.begin(), order.end(), 0U);
    std::ranges::sort(order, {}, [&](const std::uint32_t& i) {
        return std::tie(prompts[i].prefixes, prompts[i].tokens, i);
    });
    return order;
}

}  // namespace berth
