#include "wire/http/routes.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "wire/inference/json_outline.hpp"

namespace berth::wire {
namespace {

[[noreturn]] void reject_route() {
    throw ProtocolError("there is no such route", Status::not_found);
}

}  // namespace

void ModelServer::handle(HttpRequest request, const SharedReply& reply) {
    route(std::move(request), std::bind_front(&Reply::send, reply));
}

void ModelServer::route(HttpRequest request, const Respond& respond) try {
    const std::vector<std::string> path = path_of(request.target);
    if (path.size() < 3 || path[0] != "v2" || path[1] != "models") {
        HttpResponse response = describe(path);
        require_method(request, "GET");
        respond(std::move(response));
        return;
    }
    const Metadata& model = metadata();
    if (path[2] != model.name) {
        throw ProtocolError(
            fmt::format(R"(there is no model "{:.200}"; there is "{}")", path[2], model.name),
            Status::not_found);
    }
    const bool has_version = path.size() >= 5 && path[3] == "versions";
    const std::string_view version = has_version ? std::string_view(path[4]) : "";
    if (has_version && std::ranges::count(model.versions, version) == 0) {
        throw ProtocolError(fmt::format("there is no version \"{:.200}\"; there are {}", version,
                                        json_text(model.versions)),
                            Status::not_found);
    }
    const std::size_t verbs = path.size() - (has_version ? 5 : 3);
    if (verbs > 1 || (verbs == 1 && path.back() != "infer" && path.back() != "ready")) {
        reject_route();
    }
    const bool is_inference = verbs == 1 && path.back() == "infer";
    require_method(request, is_inference ? "POST" : "GET");
    if (is_inference) {
        infer(version, std::move(request), respond);
    } else if (verbs == 1) {
        respond(readiness(version, "\"name\":" + json_text(model.name)));
    } else if (model.signature.inputs.empty()) {
        throw ProtocolError("the model is not loaded yet", Status::unavailable);
    } else {
        respond({Status::ok, {model.write()}});
    }
} catch (const ProtocolError& error) {
    respond(HttpResponse::of(error));
}

HttpResponse ModelServer::describe(const std::vector<std::string>& path) const {
    const auto is = [&](std::initializer_list<std::string_view> parts) {
        return std::ranges::equal(path, parts);
    };
    if (is({"v2"})) {
        return {Status::ok,
                {R"({"name":"berth","version":")" BERTH_VERSION
                 R"(","extensions":["binary_tensor_data"]})"}};
    }
    if (is({"v2", "health", "live"})) return {Status::ok, {R"({"live":true})"}};
    if (is({"v2", "health", "ready"})) return readiness("", R"("live":true)");
    if (is({"v2", "models"})) {
        return {Status::ok, {fmt::format(R"({{"models":[{}]}})", json_text(metadata().name))}};
    }
    std::optional<std::string> text = is({"metrics"}) ? metrics() : std::nullopt;
    if (!text) reject_route();
    return {Status::ok, {std::move(*text)}, prometheus_type};
}

HttpResponse ModelServer::readiness(std::string_view version, std::string_view fields) const {
    if (is_ready(version)) return {Status::ok, {fmt::format(R"({{{},"ready":true}})", fields)}};
    return {Status::unavailable,
            {fmt::format(R"({{{},"ready":false,"error":"no replica is ready"}})", fields)}};
}

std::string model_route(std::string_view name, std::string_view version) {
    return "/v2/models/" + percent_encoded(name) +
           (version.empty() ? "" : "/versions/" + percent_encoded(version));
}

std::string first_model_in(std::string_view body) try {
    const JsonOutline outline(body, "", 0);
    const nlohmann::json* names = member(outline.document, "models");
    const bool has_one =
        names != nullptr && names->is_array() && !names->empty() && names->front().is_string();
    return has_one ? names->front().get<std::string>() : "";
} catch (const ProtocolError&) {
    return "";
}

bool offers_binary_tensors(const HttpResponse& response) {
    return response.status == Status::ok &&
           response.payload.body.find("\"binary_tensor_data\"") != std::string::npos;
}

}  // namespace berth::wire
