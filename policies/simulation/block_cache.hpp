// An engine's cache of prompt blocks. It drops the least recently used, and of those the deepest.
#pragma once

#include <list>
#include <unordered_map>

#include "policies/llm/request.hpp"

namespace berth {

class BlockCache {
public:
    explicit BlockCache(std::size_t capacity) : capacity_(capacity) {}
    BlockCache(BlockCache&&) = default;
    BlockCache& operator=(BlockCache&&) = default;

    /// How many of the prompt's first blocks it holds.
    [[nodiscard]] std::size_t held(const Prompt& prompt) const {
        std::size_t count = 0;
        while (count < prompt.blocks.size() && places_.contains(prompt.blocks[count])) ++count;
        return count;
    }

    void add(const Prompt& prompt) {
        for (std::size_t i = prompt.blocks.size(); i-- > 0;) {
            const auto [place, is_new] = places_.try_emplace(prompt.blocks[i]);
            if (!is_new) by_use_.erase(place->second);
            place->second = by_use_.insert(by_use_.end(), prompt.blocks[i]);
        }
        for (; by_use_.size() > capacity_; by_use_.pop_front()) places_.erase(by_use_.front());
    }

private:
    std::size_t capacity_;
    std::list<BlockName> by_use_;
    std::unordered_map<BlockName, std::list<BlockName>::iterator> places_;
};

}  // namespace berth
