#include "policies/serving/queue.hpp"

namespace berth {

void RequestQueue::add(const Part& part) {
    waiting_items += part.items;
    waiting_items_by_width[part.width] += part.items;
    if (waiting.empty() || waiting.back().turn <= part.turn) {
        waiting.push_back(part);
    } else {
        waiting.insert(std::ranges::upper_bound(waiting, part.turn, {}, &Part::turn), part);
    }
}

void RequestQueue::withdraw(RequestId id) {
    std::erase_if(waiting, [&](const Part& part) {
        if (part.request != id) return false;
        waiting_items -= part.items;
        waiting_items_by_width[part.width] -= part.items;
        return true;
    });
}

std::size_t RequestQueue::give(std::size_t place, Replica& replica, Time now, std::size_t items) {
    Part& part = waiting[place];
    items = std::min(items, part.items);
    replica.width = replica.is_idle() ? part.width : std::max(replica.width, part.width);
    replica.call.emplace_back(part).items = items;
    replica.items += items;
    replica.free_at = now + replica.models.at(replica.width)->mean(replica.items);
    waiting_items -= items;
    waiting_items_by_width[part.width] -= items;
    part.first += items;
    part.items -= items;
    if (part.items == 0) waiting.erase(waiting.begin() + static_cast<std::ptrdiff_t>(place));
    return items;
}

}  // namespace berth
