// berth's rule for a model whose items are independent. The queue is then a stream of items, from
// which an idle replica cuts the call that it runs most efficiently while the oldest item in it is
// still in time. A queue that grows thus makes larger calls, and with them the speed to drain it.
#include <algorithm>

#include "policies/serving/dispatch.hpp"

namespace berth {
namespace {

/// A place in the stream.
struct Cursor {
    std::size_t place = 0;
    std::size_t offset = 0;

    void advance(const std::deque<Part>& waiting, std::size_t items) {
        for (offset += items; place < waiting.size() && offset >= waiting[place].items; ++place) {
            offset -= waiting[place].items;
        }
    }
};

/// The size of a call on that many items that should end within `slack`; 0 if none would.
std::size_t call_size(const LatencyModel& model, std::size_t items, Seconds slack) {
    const std::size_t stride = model.best_within(slack).items;
    // A crumb would cost a call of its own.
    constexpr double crumb = 1.5;
    const bool takes_all = items <= model.largest() && model.at_worst(items) <= slack &&
                           static_cast<double>(items) <= crumb * static_cast<double>(stride);
    return takes_all ? items : std::min(items, stride);
}

/// How near to its best the replica can run in that time.
double efficiency(const RequestQueue& queue, const Replica& replica, Seconds slack) {
    const double rate = replica.model->best_within(slack).items_per_second;
    return rate > 0 ? rate / replica.model->best_within(queue.latency_target).items_per_second : 0;
}

/// Passes over the urgent items that busy replicas will soon take more efficiently.
Cursor start_for(const RequestQueue& queue, const Replica& idle, Time now) {
    constexpr double good_enough = 0.9;
    Cursor cursor;
    for (const Replica& other : queue.replicas) {
        if (cursor.place == queue.waiting.size()) break;
        if (other.worth <= idle.worth) continue;
        const Seconds slack = queue.deadline_of(queue.waiting[cursor.place]) - now;
        const Seconds its_slack = slack - other.wait(now);
        const double own = efficiency(queue, idle, slack);
        if (own < good_enough && own < efficiency(queue, other, its_slack)) {
            cursor.advance(queue.waiting, other.model->best_within(its_slack).items);
        }
    }
    return cursor;
}

/// Parts that are late whatever is done ride in a call that is sized for those behind them.
std::size_t size_from(const RequestQueue& queue, std::size_t first, const LatencyModel& model,
                      Time now) {
    const std::uint64_t form = queue.waiting[first].form;
    std::size_t items = 0;
    std::size_t size = model.best_within(never).items;
    Seconds slack = never;
    for (std::size_t place = first; place < queue.waiting.size() && items < 2 * size; ++place) {
        const Part& part = queue.waiting[place];
        if (part.form != form) {
            if (place > first + longest_look) break;
            continue;
        }
        const Seconds left = queue.deadline_of(part) - now;
        if (items < size && left < slack && model.best_within(left).items > items) {
            size = model.best_within(slack = left).items;
        }
        items += part.items;
    }
    return call_size(model, items, slack);
}

void fill(RequestQueue& queue, Replica& replica, Time now) {
    std::size_t place = start_for(queue, replica, now).place;
    if (place == queue.waiting.size()) return;
    const std::uint64_t form = queue.waiting[place].form;
    for (std::size_t room = size_from(queue, place, *replica.model, now); room > 0;) {
        while (queue.waiting[place].form != form) ++place;
        room -= queue.give(place, replica, now, room);
    }
}

}  // namespace

void assign_by_packing(RequestQueue& queue, Time now) {
    const auto can_be_in_time = [&](const Replica& replica) {
        return replica.model->best_within(queue.latency_target).items > 0;
    };
    const bool is_late = queue.deadline_of(queue.waiting.front()) < now;
    const bool any_will_do = is_late || std::ranges::none_of(queue.replicas, can_be_in_time);
    std::vector<Replica*> idle;
    for (Replica& replica : queue.replicas) {
        if (replica.is_idle() && (any_will_do || can_be_in_time(replica))) idle.push_back(&replica);
    }
    // Of two at one price, the quicker.
    const auto price = [&](const Replica* replica) {
        return (replica->worth + 0.01) * replica->model->mean(queue.waiting_items);
    };
    while (!idle.empty() && !queue.waiting.empty()) {
        const auto cheapest = std::ranges::min_element(idle, {}, price);
        fill(queue, **cheapest, now);
        idle.erase(cheapest);
    }
}

bool has_hope_by_packing(const RequestQueue& queue, const Part& newcomer, Time now) {
    std::vector<Seconds> waits;
    waits.reserve(queue.replicas.size());
    for (const Replica& replica : queue.replicas) waits.push_back(replica.wait(now));
    Cursor cursor;
    for (std::size_t items = queue.waiting_items + newcomer.items; items > 0;) {
        const auto next = std::ranges::min_element(waits);
        if (*next == never) return false;
        const LatencyModel& model =
            *queue.replicas[static_cast<std::size_t>(next - waits.begin())].model;
        const bool is_new = cursor.place == queue.waiting.size();
        const Seconds last_slack = queue.deadline_of(newcomer) - now - *next;
        const Seconds slack =
            is_new ? last_slack : queue.deadline_of(queue.waiting[cursor.place]) - now - *next;
        std::size_t size = call_size(model, items, slack);
        if (size == 0) size = call_size(model, items, last_slack);
        *next = size == 0 ? never : *next + model.mean(size);
        items -= size;
        cursor.advance(queue.waiting, size);
    }
    return true;
}

}  // namespace berth
