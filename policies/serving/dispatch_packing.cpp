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

/// How near to its best a replica with that model can run in that time.
double efficiency(const RequestQueue& queue, const LatencyModel& model, Seconds slack) {
    const double rate = model.best_within(slack).items_per_second;
    return rate > 0 ? rate / model.best_within(queue.latency_target).items_per_second : 0;
}

/// Passes over the urgent items that busy replicas will soon take more efficiently.
Cursor start_for(const RequestQueue& queue, const Replica& idle, Time now) {
    constexpr double good_enough = 0.9;
    Cursor cursor;
    for (const Replica& other : queue.replicas) {
        if (cursor.place == queue.waiting.size()) break;
        if (other.worth <= idle.worth) continue;
        const Part& part = queue.waiting[cursor.place];
        const Seconds slack = queue.deadline_of(part) - now;
        const Seconds its_slack = slack - other.wait(now);
        const double own = efficiency(queue, idle.model_for(part), slack);
        if (own < good_enough && own < efficiency(queue, other.model_for(part), its_slack)) {
            cursor.advance(queue.waiting, other.model_for(part).best_within(its_slack).items);
        }
    }
    return cursor;
}

/// Parts that are late whatever is done ride in a call that is sized for those behind them.
std::size_t size_from(const RequestQueue& queue, std::size_t first, const Replica& replica,
                      Time now) {
    const Part* widest = &queue.waiting[first];
    const LatencyModel* model = &replica.model_for(*widest);
    std::size_t items = 0;
    std::size_t size = model->best_within(never).items;
    Seconds slack = never;
    for (std::size_t place = first; place < queue.waiting.size() && items < 2 * size; ++place) {
        const Part& part = queue.waiting[place];
        if (part.form != widest->form) {
            if (place > first + longest_look) break;
            continue;
        }
        if (part.width > widest->width) {
            // Wider rows slow the whole call, and must not make those ahead of them late.
            if (replica.model_for(part).best_within(slack).items <= items) break;
            widest = &part;
            model = &replica.model_for(part);
            size = model->best_within(slack).items;
        }
        const Seconds left = queue.deadline_of(part) - now;
        if (items < size && left < slack && model->best_within(left).items > items) {
            size = model->best_within(slack = left).items;
        }
        items += part.items;
    }
    return call_size(*model, items, slack);
}

void fill(RequestQueue& queue, Replica& replica, Time now) {
    std::size_t place = start_for(queue, replica, now).place;
    if (place == queue.waiting.size()) return;
    const std::uint64_t form = queue.waiting[place].form;
    for (std::size_t room = size_from(queue, place, replica, now); room > 0;) {
        while (queue.waiting[place].form != form) ++place;
        room -= queue.give(place, replica, now, room);
    }
}

/// The calls that the replicas are expected to make, if no more requests come.
class Forecast {
public:
    Forecast(const RequestQueue& queue, const Part& newcomer, Time now)
        : queue_(&queue), newcomer_(&newcomer), now_(now) {
        waits_.reserve(queue.replicas.size());
        for (const Replica& replica : queue.replicas) waits_.push_back(replica.wait(now));
    }

    /// Books calls for `items` of that width, which are the parts of `stream` and then perhaps the
    /// newcomer. Returns whether they all end by the newcomer's deadline.
    bool book(const std::deque<Part>& stream, Width width, std::size_t items) {
        // A replica that is too slow for this stream drops out, but may still serve the next.
        std::vector<Seconds> waits = waits_;
        for (Cursor cursor; items > 0;) {
            const auto next = std::ranges::min_element(waits);
            if (*next == never) return false;
            const auto replica = static_cast<std::size_t>(next - waits.begin());
            const LatencyModel& model = *queue_->replicas[replica].models.at(width);
            const auto slack_of = [&](const Part& part) {
                return queue_->deadline_of(part) - now_ - *next;
            };
            const Part& oldest = cursor.place < stream.size() ? stream[cursor.place] : *newcomer_;
            std::size_t size = call_size(model, items, slack_of(oldest));
            if (size == 0) size = call_size(model, items, slack_of(*newcomer_));
            if (size > 0) waits_[replica] += model.mean(size);
            *next = size > 0 ? waits_[replica] : never;
            items -= size;
            cursor.advance(stream, size);
        }
        return true;
    }

private:
    const RequestQueue* queue_;
    const Part* newcomer_;
    Time now_;
    std::vector<Seconds> waits_;
};

}  // namespace

void assign_by_packing(RequestQueue& queue, Time now) {
    const auto can_be_in_time = [&](const Replica& replica) {
        return replica.model_for(queue.waiting.front()).best_within(queue.latency_target).items > 0;
    };
    const bool is_late = queue.deadline_of(queue.waiting.front()) < now;
    const bool any_will_do = is_late || std::ranges::none_of(queue.replicas, can_be_in_time);
    std::vector<Replica*> idle;
    for (Replica& replica : queue.replicas) {
        if (replica.is_idle() && (any_will_do || can_be_in_time(replica))) idle.push_back(&replica);
    }
    // Of two at one price, the quicker.
    const auto price = [&](const Replica* replica) {
        return (replica->worth + 0.01) *
               replica->model_for(queue.waiting.front()).mean(queue.waiting_items);
    };
    while (!idle.empty() && !queue.waiting.empty()) {
        const auto cheapest = std::ranges::min_element(idle, {}, price);
        fill(queue, **cheapest, now);
        idle.erase(cheapest);
    }
}

/// Each width is taken as a stream of its own, and the newcomer's as the last to be served.
bool has_hope_by_packing(const RequestQueue& queue, const Part& newcomer, Time now) {
    Forecast forecast(queue, newcomer, now);
    const auto is_alike = [&](const auto& entry) {
        return entry.first == newcomer.width || entry.second == 0;
    };
    if (std::ranges::all_of(queue.waiting_items_by_width, is_alike)) {
        return forecast.book(queue.waiting, newcomer.width, queue.waiting_items + newcomer.items);
    }
    std::map<Width, std::deque<Part>> streams;
    for (const Part& part : queue.waiting) streams[part.width].push_back(part);
    std::size_t own_items = newcomer.items;
    for (const auto& [width, items] : queue.waiting_items_by_width) {
        if (width == newcomer.width) {
            own_items += items;
        } else if (items > 0 && !forecast.book(streams[width], width, items)) {
            return false;
        }
    }
    return forecast.book(streams[newcomer.width], newcomer.width, own_items);
}

}  // namespace berth
