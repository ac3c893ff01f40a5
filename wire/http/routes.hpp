// The protocol's routes, for any server of one model.
#pragma once

#include "wire/http/http.hpp"
#include "wire/inference/signature.hpp"

namespace berth::wire {

class ModelServer {
public:
    virtual ~ModelServer() = default;

    /// Answers at once, except for an inference.
    void handle(HttpRequest request, const SharedReply& reply);

private:
    /// The model's name and versions are known from the start, and its signature perhaps only
    /// later.
    [[nodiscard]] virtual const Metadata& metadata() const = 0;

    /// An empty version stands for any, here and below.
    [[nodiscard]] virtual bool is_ready(std::string_view version) const = 0;

    /// An implementation must answer once, or else throw ProtocolError.
    virtual void infer(std::string_view version, HttpRequest request, const Respond& respond) = 0;

    /// In Prometheus's text format; nothing if it has none.
    [[nodiscard]] virtual std::optional<std::string> metrics() const { return std::nullopt; }

    void route(HttpRequest request, const Respond& respond);
    [[nodiscard]] HttpResponse describe(const std::vector<std::string>& path) const;
    [[nodiscard]] HttpResponse readiness(std::string_view version, std::string_view fields) const;
};

/// As in "/v2/models/my%20model".
[[nodiscard]] std::string model_route(std::string_view name, std::string_view version = {});

/// The first of the names in the answer to GET /v2/models; empty if there is none.
[[nodiscard]] std::string first_model_in(std::string_view body);

/// From the answer to GET /v2.
[[nodiscard]] bool offers_binary_tensors(const HttpResponse& response);

}  // namespace berth::wire
