// What a router knows of a request to a language model, before and after it is answered.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace berth {

/// Names a block of a prompt together with all that precedes it.
using BlockName = std::uint64_t;

struct Prompt {
    double tokens = 1;              ///< Live, this is an estimate from the length of the text.
    double tokens_per_block = 1;    ///< The same for all the prompts of one router.
    std::vector<BlockName> blocks;  ///< In order. The last may be partly filled.
};

/// As the replica counted them.
struct TokenUsage {
    std::int64_t prompt = 0;
    std::int64_t completion = 0;
    std::optional<std::int64_t> cached;  ///< Of the prompt. Many engines do not say.

    [[nodiscard]] double output_tokens() const {
        return static_cast<double>(std::max<std::int64_t>(completion, 0));
    }
};

}  // namespace berth
