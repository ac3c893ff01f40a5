#include <cmath>
#include <memory>

#include <fmt/format.h>
#include <zlib.h>

#include "wire/inference/json_outline.hpp"
#include "wire/inference/messages.hpp"
#include "wire/inference/non_finite.hpp"

namespace berth::wire {
namespace {

using nlohmann::json;

const json* parameter(const json& owner, const char* key) {
    const json* parameters = member(owner, "parameters");
    if (parameters == nullptr) return nullptr;
    if (!parameters->is_object()) throw ProtocolError("\"parameters\" must be an object");
    return member(*parameters, key);
}

bool flag(const json& owner, const char* key, bool otherwise) {
    const json* value = parameter(owner, key);
    if (value != nullptr && !value->is_boolean()) {
        throw ProtocolError(fmt::format("the parameter \"{}\" must be true or false", key));
    }
    return value == nullptr ? otherwise : value->get<bool>();
}

/// The parameters that say how tensors travel hold for one hop alone, and are left out.
Parameters parameters_in(const json& owner) {
    if (parameter(owner, "shared_memory_region") != nullptr) {
        throw ProtocolError("the shared memory extension is not offered");
    }
    Parameters parameters;
    const json* given = member(owner, "parameters");
    if (given == nullptr) return parameters;
    for (const auto& [name, value] : given->get_ref<const json::object_t&>()) {
        if (name == "binary_data" || name == "binary_data_size" || name == "binary_data_output") {
            continue;
        }
        const bool is_a_word = value.is_number_float() && !std::isfinite(value.get<double>());
        parameters[name] =
            is_a_word ? std::string(word_for(value.get<double>())) : json_text(value);
    }
    return parameters;
}

std::string_view json_part(const Payload& payload) {
    if (payload.json_bytes > payload.body.size()) {
        throw ProtocolError("Inference-Header-Content-Length is larger than the body");
    }
    return std::string_view(payload.body).substr(0, payload.json_bytes.value_or(SIZE_MAX));
}

Tensors tensors_in(JsonOutline& outline, const char* list, const Payload& payload) {
    const json* entries = member(outline.document, list);
    if (entries == nullptr || !entries->is_array()) {
        throw ProtocolError(fmt::format("the body has no list of \"{}\"", list));
    }
    std::string_view raw = std::string_view(payload.body).substr(json_part(payload).size());
    Tensors tensors;
    for (const json& entry : *entries) {
        const auto data = outline.data.find(tensors.size());
        Tensor& tensor =
            tensors.emplace_back(Tensor{name_in(entry), datatype_in(entry), shape_in(entry)});
        tensor.parameters = parameters_in(entry);
        const json* size = parameter(entry, "binary_data_size");
        if ((size == nullptr) == (data == outline.data.end())) {
            throw ProtocolError(fmt::format(
                R"("{}" needs either a list of "data" or the parameter "binary_data_size")",
                tensor.name));
        }
        if (size == nullptr) {
            tensor.bytes = std::move(data->second);
        } else if (size->is_number_unsigned() && size->get<std::size_t>() <= raw.size()) {
            tensor.bytes = raw.substr(0, size->get<std::size_t>());
            raw.remove_prefix(tensor.bytes.size());
        } else {
            throw ProtocolError(fmt::format(
                R"(the "binary_data_size" of "{}" is not within the {} bytes that are left)",
                tensor.name, raw.size()));
        }
        tensor.check();
    }
    if (!raw.empty()) {
        throw ProtocolError(fmt::format("{} bytes of the body belong to no tensor", raw.size()));
    }
    return tensors;
}

}  // namespace

InferRequest read_request(const Payload& payload, std::size_t most_bytes) {
    JsonOutline outline(json_part(payload), "inputs", most_bytes);
    const json& document = outline.document;
    InferRequest request{.inputs = tensors_in(outline, "inputs", payload),
                         .wants_binary = flag(document, "binary_data_output", false),
                         .parameters = parameters_in(document)};
    if (const json* id = member(document, "id")) {
        if (!id->is_string()) throw ProtocolError("\"id\" must be a string");
        request.id = id->get<std::string>();
    }
    if (const json* outputs = member(document, "outputs")) {
        if (!outputs->is_array()) throw ProtocolError("\"outputs\" must be a list");
        for (const json& output : *outputs) {
            if (const json* top = parameter(output, "classification");
                top != nullptr && *top != 0) {
                throw ProtocolError("the classification extension is not offered");
            }
            request.outputs.push_back({name_in(output),
                                       flag(output, "binary_data", request.wants_binary),
                                       parameters_in(output)});
        }
    }
    return request;
}

InferResponse read_response(const Payload& payload, std::size_t most_bytes) {
    JsonOutline outline(json_part(payload), "outputs", most_bytes);
    return {tensors_in(outline, "outputs", payload), parameters_in(outline.document)};
}

std::string read_version(const Payload& response) {
    const std::string_view start = std::string_view(response.body).substr(0, 2048);
    const std::size_t outputs = start.find(",\"outputs\":");
    if (outputs == std::string_view::npos) return "";
    const json head = json::parse(std::string(start.substr(0, outputs)) + "}", nullptr, false);
    const json* version = member(head, "model_version");
    return version != nullptr && version->is_string() ? version->get<std::string>() : "";
}

std::string read_error(std::string_view body) {
    constexpr std::size_t longest = 500;
    try {
        const JsonOutline outline(body, "", 0);
        const json* message = member(outline.document, "error");
        if (message != nullptr && message->is_string()) return message->get<std::string>();
    } catch (const ProtocolError&) {  // NOLINT(bugprone-empty-catch): any text will do
    }
    return std::string(body.substr(0, longest));
}

void decompress(Payload& payload, std::string_view encoding, std::size_t most_bytes,
                const std::function<void(std::size_t)>& on_growth) {
    if (encoding.empty() || encoding == "identity") return;
    if (encoding != "gzip" && encoding != "deflate") {
        throw ProtocolError("the Content-Encoding must be gzip or deflate");
    }
    constexpr int either_header = 32 + MAX_WBITS;
    constexpr uInt chunk = 1U << 16U;
    z_stream stream{.next_in = reinterpret_cast<Bytef*>(payload.body.data()),
                    .avail_in = static_cast<uInt>(payload.body.size())};
    if (inflateInit2(&stream, either_header) != Z_OK) throw std::bad_alloc();
    const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
    std::string plain;
    int state = Z_OK;
    while (state == Z_OK && stream.total_out <= most_bytes) {
        plain.resize(stream.total_out + chunk);
        stream.next_out = reinterpret_cast<Bytef*>(&plain[stream.total_out]);
        stream.avail_out = chunk;
        state = inflate(&stream, Z_NO_FLUSH);
        on_growth(stream.total_out);
    }
    if (stream.total_out > most_bytes) {
        throw ProtocolError(fmt::format("the body inflates to over {} bytes", most_bytes),
                            Status::too_large);
    }
    if (state != Z_STREAM_END) throw ProtocolError(fmt::format("the body is not {}", encoding));
    plain.resize(stream.total_out);
    payload.body = std::move(plain);
}

}  // namespace berth::wire
