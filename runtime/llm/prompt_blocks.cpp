#include "runtime/llm/prompt_blocks.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace berth::runtime {
namespace {

constexpr std::size_t bytes_per_block = 256;

/// An image of any size in base64 takes about a thousand tokens.
constexpr std::size_t bytes_of_an_image = 4096;

/// No engine holds a longer prefix, and the router's memory is not the client's to spend.
constexpr std::size_t most_blocks = 1U << 14U;

class BlockNamer {
public:
    void add(std::string_view text) {
        bytes_ += text.size();
        for (; !text.empty() && blocks_.size() < most_blocks;
             text.remove_prefix(std::min(text.size(), bytes_per_block))) {
            mix_in(text.substr(0, bytes_per_block));
            blocks_.push_back(name_);
        }
    }

    /// The text changes the names of the blocks that follow, and counts for nothing else.
    void mix_in(std::string_view text) {
        constexpr BlockName odd = 0x9e37'79b9'7f4a'7c15;
        name_ = std::rotl(name_ * odd, 29) ^ std::hash<std::string_view>{}(text);
    }

    [[nodiscard]] Prompt take_prompt() {
        return {std::max(1.0, static_cast<double>(bytes_) / bytes_per_token),
                bytes_per_block / bytes_per_token, std::exchange(blocks_, {})};
    }

private:
    std::vector<BlockName> blocks_;
    BlockName name_ = 0;
    std::size_t bytes_ = 0;
};

}  // namespace

Prompt prompt_of(const wire::OpenAiRequest& request) {
    BlockNamer namer;
    for (std::string_view text : request.prompt()) {
        for (std::size_t start = 0; (start = text.find(";base64,")) != std::string_view::npos;) {
            const std::size_t end = std::min(text.size(), text.find('"', start));
            namer.add(text.substr(0, start));
            namer.mix_in(text.substr(start, end - start));
            namer.add(text.substr(start, std::min(end - start, bytes_of_an_image)));
            text.remove_prefix(end);
        }
        namer.add(text);
    }
    return namer.take_prompt();
}

}  // namespace berth::runtime
