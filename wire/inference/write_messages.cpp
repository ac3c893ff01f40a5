#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>

#include <fmt/format.h>

#include "wire/inference/json_outline.hpp"
#include "wire/inference/messages.hpp"
#include "wire/inference/non_finite.hpp"

namespace berth::wire {
namespace {

std::string in_quotes(std::string_view text) {
    const auto is_plain = [](char letter) {
        return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    };
    return std::ranges::all_of(text, is_plain) ? fmt::format("\"{}\"", text) : json_text(text);
}

float widened(Datatype datatype, std::uint16_t bits) {
    if (datatype == Datatype::bf16) return std::bit_cast<float>(std::uint32_t{bits} << 16U);
    const int exponent = static_cast<int>((bits >> 10U) & 31U);
    const auto fraction = static_cast<float>(bits & 1023U);
    float size =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    return (bits >> 15U) != 0 ? -size : size;
}

template <typename Stored>
void write_numbers(std::string& text, std::string_view bytes, std::string_view nan,
                   const auto& value_of) {
    for (; !bytes.empty(); bytes.remove_prefix(sizeof(Stored))) {
        Stored stored{};
        std::memcpy(&stored, bytes.data(), sizeof stored);
        const auto value = value_of(stored);
        if (const auto number = static_cast<double>(value); std::isfinite(number)) {
            fmt::format_to(std::back_inserter(text), "{},", value);
        } else {
            text.append(std::isnan(number) ? nan : word_for(number)) += ',';
        }
    }
}

void close_list(std::string& text) {
    if (text.back() == ',') text.pop_back();
    text += ']';
}

void write_data(std::string& text, const Tensor& tensor, std::string_view nan) {
    const auto write_plain = [&]<typename Stored>(Stored /*tag*/) {
        write_numbers<Stored>(text, tensor.bytes, nan, std::identity{});
    };
    if (tensor.datatype == Datatype::bytes) {
        for (std::string_view rest = tensor.bytes; !rest.empty();) {
            text += in_quotes(take_string(rest)) + ",";
        }
    } else if (!with_type_of(tensor.datatype, write_plain)) {
        write_numbers<std::uint16_t>(text, tensor.bytes, nan, [&](std::uint16_t bits) {
            return widened(tensor.datatype, bits);
        });
    }
}

/// The member that follows others in an object; nothing if there are no parameters.
std::string parameters_member(const Parameters& parameters) {
    std::string members;
    for (const auto& [name, value] : parameters) members += in_quotes(name) + ':' + value + ',';
    if (members.empty()) return members;
    members.back() = '}';
    return R"(,"parameters":{)" + members;
}

std::string parameters_member(Parameters parameters, const char* name, std::string value) {
    parameters[name] = std::move(value);
    return parameters_member(parameters);
}

/// The message's JSON is `text`, a list of the tensors, and the members in `rest`.
Payload with_tensors(std::string text, const std::vector<std::pair<const Tensor*, bool>>& tensors,
                     std::string_view nan, std::string_view rest) {
    text += '[';
    bool has_binary = false;
    for (const auto& [tensor, is_binary] : tensors) {
        fmt::format_to(std::back_inserter(text), R"({{"name":{},"datatype":"{}","shape":{})",
                       in_quotes(tensor->name), name_of(tensor->datatype),
                       shape_text(tensor->shape));
        has_binary |= is_binary;
        if (is_binary) {
            text += parameters_member(tensor->parameters, "binary_data_size",
                                      fmt::to_string(tensor->bytes.size()));
        } else {
            text += parameters_member(tensor->parameters);
            write_data(text += R"(,"data":[)", *tensor, nan);
            close_list(text);
        }
        text += "},";
    }
    close_list(text);
    text.append(rest) += '}';

    Payload payload{std::move(text)};
    if (has_binary) payload.json_bytes = payload.body.size();
    for (const auto& [tensor, is_binary] : tensors) {
        if (is_binary) payload.body += tensor->bytes;
    }
    return payload;
}

}  // namespace

Payload write_request(const InferRequest& request, bool is_binary) {
    const auto parameters_with = [&](const Parameters& parameters, const char* binary_flag) {
        return is_binary ? parameters_member(parameters, binary_flag, "true")
                         : parameters_member(parameters);
    };
    std::string rest = parameters_with(request.parameters, "binary_data_output");
    if (!request.outputs.empty()) {
        rest += R"(,"outputs":[)";
        for (const WantedOutput& output : request.outputs) {
            rest += fmt::format(R"({{"name":{}{}}},)", in_quotes(output.name),
                                parameters_with(output.parameters, "binary_data"));
        }
        close_list(rest);
    }
    std::vector<std::pair<const Tensor*, bool>> tensors;
    tensors.reserve(request.inputs.size());
    for (const Tensor& input : request.inputs) tensors.emplace_back(&input, is_binary);
    // A replica needs a number to compute with, which a null is not.
    return with_tensors(R"({"inputs":)", tensors, "NaN", rest);
}

Payload write_response(std::string_view model, std::string_view version,
                       const InferRequest& request, const InferResponse& response) {
    const Tensors& outputs = response.outputs;
    std::vector<std::pair<const Tensor*, bool>> tensors;
    tensors.reserve(outputs.size());
    for (const auto& [name, is_binary, parameters] : request.outputs) {
        const auto output = std::ranges::find(outputs, name, &Tensor::name);
        if (output == outputs.end()) {
            throw ProtocolError(fmt::format("the model gave no \"{}\"", name), Status::failed);
        }
        tensors.emplace_back(&*output, is_binary);
    }
    if (request.outputs.empty()) {
        for (const Tensor& output : outputs) tensors.emplace_back(&output, request.wants_binary);
    }
    // Every client can parse a null, and NumPy makes a NaN of it.
    return with_tensors(
        fmt::format(R"({{"model_name":{},"model_version":{},"id":{},"outputs":)", in_quotes(model),
                    in_quotes(version), in_quotes(request.id.value_or(""))),
        tensors, "null", parameters_member(response.parameters));
}

std::string write_error(std::string_view message) {
    return fmt::format(R"({{"error":{}}})", in_quotes(message));
}

}  // namespace berth::wire
