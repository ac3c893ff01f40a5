#include "runtime/llm/event_relay.hpp"

#include <algorithm>

namespace berth::runtime {

using EventKind = wire::StreamEvent::Kind;

std::string_view EventRelay::take(std::string_view piece, Time now) {
    events_.clear();
    if (is_done || is_aborted_) return events_;
    splitter_.add(piece);
    while (!is_done) {
        const auto text = splitter_.next();
        if (!text) break;
        const wire::StreamEvent event = wire::read_event(*text);
        if (is_aborted_ = event.is_aborted; is_aborted_) break;
        note(event, now);
        if (!is_for_client(event)) continue;
        has_begun = true;
        events_ += *text;
    }
    return events_;
}

/// A replica's early sign of life is held back, or the request could no longer go elsewhere.
bool EventRelay::is_for_client(const wire::StreamEvent& event) const {
    if (event.kind == EventKind::comment) return has_begun;
    return event.kind != EventKind::usage || passes_usage_;
}

void EventRelay::note(const wire::StreamEvent& event, Time now) {
    is_done = event.kind == EventKind::done;
    has_error |= event.kind == EventKind::error;
    has_finish_reason_ |= event.has_finish_reason;
    if (event.usage) {
        note_usage(*event.usage, event.kind == EventKind::usage, event.has_finish_reason);
    }
    if (!event.has_token) return;
    ++token_events;
    first_token_at = std::min(first_token_at, now);
    last_token_at = now;
}

/// vLLM may send running totals, and then one for all choices. llama.cpp counts each choice apart.
void EventRelay::note_usage(const wire::Usage& counted, bool is_alone, bool is_final) {
    const std::pair form(is_alone, is_final);
    if (std::exchange(usage_form_, form) == form && usage && (is_alone || is_final)) {
        usage->completion_tokens += counted.completion_tokens;
    } else {
        usage = counted;
    }
}

bool EventRelay::may_end() const {
    if (is_aborted_) return false;
    if (splitter_.rest().empty()) return has_finish_reason_ || has_error;
    return wire::read_event(splitter_.rest()).kind == EventKind::done;
}

std::optional<std::string_view> EventRelay::fault() const {
    constexpr std::size_t longest_event = 64U << 20U;
    if (is_aborted_) return "it aborted the answer";
    if (splitter_.rest().size() > longest_event) return "its stream has an event without an end";
    return std::nullopt;
}

}  // namespace berth::runtime
