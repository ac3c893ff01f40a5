#include "wire/http/routes.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include <fmt/format.h>

#include "wire/inference/json_outline.hpp"

namespace berth::wire {
namespace {

/// Its parts between slashes, percent-decoded, and without a query.
std::vector<std::string> path_of(std::string_view target) {
    target = target.substr(0, target.find('?'));
    std::vector<std::string> parts(1);
    for (std::size_t i = 0; i < target.size(); ++i) {
        unsigned char code = 0;
        const std::string_view digits = target.substr(i + 1, 2);
        const char* const end = std::to_address(digits.end());
        if (target[i] == '/') {
            parts.emplace_back();
        } else if (target[i] == '%' && digits.size() == 2 &&
                   std::from_chars(digits.data(), end, code, 16).ptr == end) {
            parts.back() += static_cast<char>(code);
            i += 2;
        } else {
            parts.back() += target[i];
        }
    }
    std::erase(parts, "");
    return parts;
}

std::string percent_encoded(std::string_view name) {
    std::string encoded;
    for (const char letter : name) {
        const auto byte = static_cast<unsigned char>(letter);
        const bool is_plain =
            std::isalnum(byte) != 0 || letter == '-' || letter == '_' || letter == '.';
        encoded += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
    }
    return encoded;
}

void require_method(const HttpRequest& request, std::string_view method) {
    if (request.method == method) return;
    throw ProtocolError(fmt::format("this route takes {}", method), Status::wrong_method);
}

[[noreturn]] void reject_route() {
    throw ProtocolError("there is no such route", Status::not_found);
}

}  // namespace

void ModelServer::handle(HttpRequest request, const Respond& respond) try {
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
    return {Status::ok, {std::move(*text)}, "text/plain; version=0.0.4; charset=utf-8"};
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
