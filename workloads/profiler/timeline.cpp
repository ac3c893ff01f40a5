#include "workloads/profiler/timeline.hpp"

#include <algorithm>

namespace berth::workloads {

Timeline::Ticket Timeline::open(std::uint64_t signature, std::size_t count, unsigned channels) {
    ++last_;
    entries_[last_ % most_in_flight] = {last_, channels, {signature, count}};
    return last_;
}

Timeline::Entry* Timeline::find(Ticket ticket) {
    Entry& entry = entries_[ticket % most_in_flight];
    return entry.ticket == ticket && entry.channels_left > 0 ? &entry : nullptr;
}

std::optional<Operation> Timeline::start_channel(Ticket ticket, Nanoseconds time) {
    if (Entry* const entry = find(ticket)) {
        entry->operation.start = std::min(entry->operation.start, time);
        ++entry->channels_running;
    }
    for (; !lulled_.empty(); lulled_.pop_front()) {
        Entry* const earlier = find(lulled_.front());
        if (earlier == nullptr || earlier->channels_running > 0) continue;
        if (earlier->operation.end > time) break;
        earlier->channels_left = 0;
        return earlier->operation;
    }
    return std::nullopt;
}

std::optional<Operation> Timeline::end_channel(Ticket ticket, Nanoseconds time) {
    Entry* const entry = find(ticket);
    if (entry == nullptr) return std::nullopt;
    Operation& operation = entry->operation;
    operation.end = std::max(operation.end, time);
    --entry->channels_left;
    if (--entry->channels_running == 0 && entry->channels_left > 0) lulled_.push_back(ticket);
    if (entry->channels_left > 0 || operation.start > operation.end) return std::nullopt;
    return operation;
}

}  // namespace berth::workloads
