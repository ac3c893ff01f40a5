#include "wire/openai/events.hpp"

#include <utility>

namespace berth::wire {
namespace {

bool says_something(JsonSpan value) {
    return !value.is_absent_or_null() && value.text() != R"("")" && value.text() != "[]";
}

/// A delta's token may be content, reasoning or a call of a tool. A role alone is none.
void read_choice(JsonSpan choice, StreamEvent& event) {
    choice.each_member([&](JsonSpan name, JsonSpan value) {
        event.has_finish_reason |= name.is("finish_reason") && says_something(value);
        event.is_aborted |= name.is("finish_reason") && means_aborted(value);
        event.has_token |= name.is("text") && says_something(value);
        if (!name.is("delta")) return;
        value.each_member([&](JsonSpan part, JsonSpan content) {
            event.has_token |= !part.is("role") && says_something(content);
        });
    });
}

StreamEvent read_data(std::string_view data) {
    using enum StreamEvent::Kind;
    if (data.starts_with("[DONE]")) return {done};
    StreamEvent event{chunk};
    bool has_choice = false;
    JsonSpan::if_valid(data).each_member([&](JsonSpan name, JsonSpan value) {
        if (name.is("choices")) {
            value.each_item([&](JsonSpan choice) {
                has_choice = true;
                read_choice(choice, event);
            });
        } else if (name.is("usage")) {
            event.usage = read_usage(value);
        } else if (name.is("error") && !value.is_absent_or_null()) {
            event.kind = error;
        }
    });
    if (event.kind == chunk && event.usage && !has_choice) event.kind = usage;
    return event;
}

}  // namespace

void EventSplitter::add(std::string_view bytes) {
    bytes_.erase(0, start_);
    line_ -= std::exchange(start_, 0);
    bytes_ += bytes;
}

std::optional<std::string_view> EventSplitter::next() {
    const std::string_view bytes = bytes_;
    for (std::size_t end = 0; (end = bytes.find('\n', line_)) != std::string_view::npos;) {
        const std::string_view line = bytes.substr(line_, end - line_);
        line_ = end + 1;
        if (!line.empty() && line != "\r") continue;
        const std::size_t start = std::exchange(start_, line_);
        return bytes.substr(start, line_ - start);
    }
    return std::nullopt;
}

StreamEvent read_event(std::string_view event) {
    std::optional<std::string> data;
    while (!event.empty()) {
        std::string_view line = event.substr(0, event.find('\n'));
        event.remove_prefix(std::min(event.size(), line.size() + 1));
        // Older builds of llama.cpp name the field so.
        if (line.starts_with("error:")) return {StreamEvent::Kind::error};
        if (!line.starts_with("data:")) continue;
        line.remove_prefix(line.starts_with("data: ") ? 6 : 5);
        (data ? data->append("\n") : data.emplace()) += line;
    }
    return data ? read_data(*data) : StreamEvent{};
}

std::string error_event(const ProtocolError& error) {
    return "data: " + openai_error(error) + "\n\n";
}

}  // namespace berth::wire
