#pragma once

#include "policies/core/time.hpp"
#include "wire/openai/events.hpp"

namespace berth::runtime {

/// Reads a replica's stream, and picks out the whole events that its client is to get. A client
/// that never sees half an event can be sent an error event at any time.
class EventRelay {
public:
    explicit EventRelay(bool passes_usage) : passes_usage_(passes_usage) {}

    /// The events that the piece completes, until the next call.
    [[nodiscard]] std::string_view take(std::string_view piece, Time now);

    /// Whether the answer is whole, given that the replica has ended its stream cleanly. Some
    /// engines send no [DONE].
    [[nodiscard]] bool may_end() const;

    /// Why the stream will never be a whole answer, if that is known before its end.
    [[nodiscard]] std::optional<std::string_view> fault() const;

    bool has_begun = false;  ///< Something has been given for the client.
    bool is_done = false;
    bool has_error = false;
    std::optional<wire::Usage> usage;
    std::int64_t token_events = 0;
    Time first_token_at = never;
    Time last_token_at = never;

private:
    [[nodiscard]] bool is_for_client(const wire::StreamEvent& event) const;
    void note(const wire::StreamEvent& event, Time now);
    void note_usage(const wire::Usage& counted, bool is_alone, bool is_final);

    bool passes_usage_;
    bool has_finish_reason_ = false;
    bool is_aborted_ = false;
    std::pair<bool, bool> usage_form_;  ///< As `note_usage` was last told.
    wire::EventSplitter splitter_;
    std::string events_;
};

}  // namespace berth::runtime
