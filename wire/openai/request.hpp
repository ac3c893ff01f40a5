// A request of OpenAI's API, of which berth reads only what it needs for routing.
#pragma once

#include <array>
#include <vector>

#include "wire/openai/json_span.hpp"

namespace berth::wire {

inline constexpr std::string_view chat_route = "/v1/chat/completions";
inline constexpr std::string_view completions_route = "/v1/completions";
inline constexpr std::string_view embeddings_route = "/v1/embeddings";
inline constexpr std::string_view models_route = "/v1/models";
inline constexpr std::array inference_routes{chat_route, completions_route, embeddings_route};

class OpenAiRequest {
public:
    /// Throws ProtocolError unless the route is one of `inference_routes` and the body an object.
    /// With `may_stream` false, a request for a stream becomes one for a whole answer.
    OpenAiRequest(std::string_view route, JsonSpan body, bool may_stream = true);

    [[nodiscard]] std::string_view route() const { return route_; }

    /// Empty if the request names none.
    [[nodiscard]] const std::string& model() const { return model_; }
    [[nodiscard]] bool is_streamed() const { return is_streamed_; }

    /// Whether the client asked for the event that counts a stream's tokens.
    [[nodiscard]] bool wants_usage() const { return wants_usage_; }

    /// The JSON text of what the model reads, in the order in which templates usually lay it out.
    [[nodiscard]] std::vector<std::string_view> prompt() const;

    /// The body for a replica that knows the model by this name. It asks for a stream's usage, and
    /// has every other member byte for byte.
    [[nodiscard]] std::string body_for(std::string_view model) const;

    /// Frees the text, after which there is no prompt and no body.
    void forget_text();

private:
    struct Extent {
        std::size_t start = 0;
        std::size_t size = 0;
    };

    void keep(JsonSpan name, JsonSpan value);
    void ask_for_usage(JsonSpan options);

    std::string_view route_;
    std::string model_;
    bool is_streamed_ = false;
    bool wants_usage_ = false;
    std::string members_;  ///< All but the model, each after a comma.
    std::array<Extent, 4> prompt_;
};

}  // namespace berth::wire
