// A front end must pass on what it does not know exactly as it came, and looks at a few members of
// each of a million events. So values are found in the text, and no document is built.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace berth::wire {

/// One JSON value, in a text that must outlive it. By default it is absent, and asking an absent
/// value or one of another type for anything gives nothing.
class JsonSpan {
public:
    JsonSpan() = default;

    /// Throws ProtocolError unless the text is JSON. NaN and Infinity pass, since engines written
    /// in Python put them among log-probabilities. The encoding of strings is not checked.
    [[nodiscard]] static JsonSpan of(std::string_view text);

    /// The same, but absent if the text is not JSON.
    [[nodiscard]] static JsonSpan if_valid(std::string_view text);

    [[nodiscard]] std::string_view text() const { return text_; }
    [[nodiscard]] bool is_object() const { return text_.starts_with('{'); }
    [[nodiscard]] bool is_array() const { return text_.starts_with('['); }
    [[nodiscard]] bool is_string() const { return text_.starts_with('"'); }
    [[nodiscard]] bool is_true() const { return text_ == "true"; }
    [[nodiscard]] bool is_absent_or_null() const { return text_.empty() || text_ == "null"; }

    /// Whether this is the string `word`, however it is escaped.
    [[nodiscard]] bool is(std::string_view word) const;

    /// Nothing, too, for a string that is not Unicode.
    [[nodiscard]] std::optional<std::string> string() const;
    [[nodiscard]] std::optional<std::int64_t> integer() const;

    /// Of members of one name, the last counts.
    [[nodiscard]] JsonSpan operator[](std::string_view name) const;

    void each_member(const std::function<void(JsonSpan name, JsonSpan value)>& visit) const;
    void each_item(const std::function<void(JsonSpan)>& visit) const;

private:
    explicit JsonSpan(std::string_view text) : text_(text) {}

    std::string_view text_;
};

}  // namespace berth::wire
