#include "wire/openai/request.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "wire/openai/answer.hpp"

namespace berth::wire {
namespace {

constexpr std::array<std::string_view, 4> prompt_members{"tools", "messages", "prompt", "input"};

std::string_view known_route(std::string_view route) {
    const auto* const found = std::ranges::find(inference_routes, route);
    if (found != inference_routes.end()) return *found;
    throw ProtocolError(
        fmt::format("there is no such route; use one of {}", fmt::join(inference_routes, ", ")),
        Status::not_found);
}

std::string model_in(JsonSpan value) {
    if (value.is_absent_or_null()) return "";
    if (auto name = value.string()) return std::move(*name);
    throw ProtocolError("\"model\" must be a string");
}

/// Engines take "true" or 1 for true, and would then stream where berth expects a whole answer.
bool asks_for_a_stream(JsonSpan value) {
    if (value.is_true() || value.is_absent_or_null() || value.text() == "false") {
        return value.is_true();
    }
    throw ProtocolError("\"stream\" must be true or false");
}

}  // namespace

OpenAiRequest::OpenAiRequest(std::string_view route, JsonSpan body, bool may_stream)
    : route_(known_route(route)) {
    if (!body.is_object()) throw ProtocolError("the body must be a JSON object");
    members_.reserve(body.text().size() + 64);
    JsonSpan options;
    body.each_member([&](JsonSpan name, JsonSpan value) {
        if (name.is("model")) {
            model_ = model_in(value);
        } else if (name.is("stream_options")) {
            options = value;
        } else if (name.is("stream")) {
            is_streamed_ = asks_for_a_stream(value) && may_stream;
            if (may_stream || !value.is_true()) keep(name, value);
        } else {
            keep(name, value);
        }
    });
    if (is_streamed_) {
        ask_for_usage(options);
    } else if (may_stream && !options.text().empty()) {
        members_.append(R"(,"stream_options":)").append(options.text());
    }
}

void OpenAiRequest::keep(JsonSpan name, JsonSpan value) {
    members_.append(",").append(name.text()).append(":");
    for (std::size_t i = 0; i < prompt_.size(); ++i) {
        if (name.is(prompt_members.at(i))) prompt_.at(i) = {members_.size(), value.text().size()};
    }
    members_ += value.text();
}

void OpenAiRequest::ask_for_usage(JsonSpan options) {
    if (!options.is_object() && !options.is_absent_or_null()) {
        throw ProtocolError("\"stream_options\" must be an object");
    }
    members_ += R"(,"stream_options":{"include_usage":true)";
    options.each_member([&](JsonSpan name, JsonSpan value) {
        if (name.is("include_usage")) {
            wants_usage_ = value.is_true();
        } else {
            members_.append(",").append(name.text()).append(":").append(value.text());
        }
    });
    members_ += '}';
}

std::vector<std::string_view> OpenAiRequest::prompt() const {
    std::vector<std::string_view> parts;
    for (const auto& [start, size] : prompt_) {
        if (size > 0) parts.push_back(std::string_view(members_).substr(start, size));
    }
    return parts;
}

void OpenAiRequest::forget_text() {
    std::string().swap(members_);
    prompt_ = {};
}

std::string OpenAiRequest::body_for(std::string_view model) const {
    return fmt::format(R"({{"model":{}{}}})", json_string(model), members_);
}

}  // namespace berth::wire
