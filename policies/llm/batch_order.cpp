#include "policies/llm/batch_order.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace berth {
namespace {

/// Prompts shorter than this are kept for the end, so that the replicas finish together. They are
/// well below the mean, which bounds what is lost by parting them from their groups.
float closing_length(std::span<const PromptSketch> prompts) {
    constexpr std::size_t most_kept = 2048;
    std::vector<float> lengths(prompts.size());
    std::ranges::transform(prompts, lengths.begin(), &PromptSketch::tokens);
    const double mean =
        std::reduce(lengths.begin(), lengths.end(), 0.0) / static_cast<double>(lengths.size());
    const std::size_t kept = std::min(lengths.size() / 8, most_kept);
    std::ranges::nth_element(lengths, lengths.begin() + static_cast<std::ptrdiff_t>(kept));
    return std::min(lengths[kept], static_cast<float>(mean / 3));
}

}  // namespace

PromptSketch sketch_of(const Prompt& prompt) {
    PromptSketch sketch{.tokens = static_cast<float>(prompt.tokens)};
    // The names of the prefixes of so many blocks. A prompt that ends sooner leaves zeros.
    constexpr decltype(sketch.prefixes) depths{1,  2,  3,  4,  6,  8,   12,  16,
                                               24, 32, 48, 64, 96, 144, 256, 512};
    for (std::size_t i = 0; i < depths.size() && depths[i] <= prompt.blocks.size(); ++i) {
        const BlockName mixed = (prompt.blocks[depths[i] - 1U] + 1) * 0x9e3779b97f4a7c15U;
        sketch.prefixes[i] = std::max<std::uint16_t>(1, static_cast<std::uint16_t>(mixed >> 48U));
    }
    return sketch;
}

std::vector<std::uint32_t> batch_order(std::span<const PromptSketch> prompts) {
    if (prompts.empty()) return {};
    std::vector<std::uint32_t> order(prompts.size());
    std::iota(order.begin(), order.end(), 0U);
    std::ranges::sort(order, {}, [&](const std::uint32_t& i) {
        return std::tie(prompts[i].prefixes, prompts[i].tokens, i);
    });
    const float closing = closing_length(prompts);
    std::ranges::stable_partition(order,
                                  [&](std::uint32_t i) { return prompts[i].tokens >= closing; });
    return order;
}

}  // namespace berth
