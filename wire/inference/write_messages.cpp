#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>

#include <fmt/format.h>

#include "wire/inference/json_outline.hpp"
#include "wire/inference/messages.hpp"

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
    if (exponent == 31) return NAN;
    const float size =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    return (bits >> 15U) != 0 ? -size : size;
}

/// JSON has no form for what is not finite, so that becomes null.
template <typename Stored>
void write_numbers(std::string& text, std::string_view bytes, const auto& value_of) {
    for (; !bytes.empty(); bytes.remove_prefix(sizeof(Stored))) {
        Stored stored{};
        std::memcpy(&stored, bytes.data(), sizeof stored);
        const auto value = value_of(stored);
        if (std::isfinite(static_cast<double>(value))) {
            fmt::format_to(std::back_inserter(text), "{},", value);
        } else {
            text += "null,";
        }
    }
}

void close_list(std::string& text) {
    if (text.back() == ',') text.pop_back();
    text += ']';
}

void write_data(std::string& text, const Tensor& tensor) {
    const auto write_plain = [&]<typename Stored>(Stored /*tag*/) {
        write_numbers<Stored>(text, tensor.bytes, std::identity{});
    };
    if (tensor.datatype == Datatype::bytes) {
        for (std::string_view rest = tensor.bytes; !rest.empty();) {
            text += in_quotes(take_string(rest)) + ",";
        }
    } else if (!with_type_of(tensor.datatype, write_plain)) {
        write_numbers<std::uint16_t>(
            text, tensor.bytes, [&](std::uint16_t bits) { return widened(tensor.datatype, bits); });
    }
}

/// Ends the JSON object that `text` starts with a list of the tensors.
Payload with_tensors(std::string text, const std::vector<std::pair<const Tensor*, bool>>& tensors) {
    text += '[';
    bool has_binary = false;
    for (const auto& [tensor, is_binary] : tensors) {
        fmt::format_to(std::back_inserter(text), R"({{"name":{},"datatype":"{}","shape":{},)",
                       in_quotes(tensor->name), name_of(tensor->datatype),
                       shape_text(tensor->shape));
        has_binary |= is_binary;
        if (is_binary) {
            fmt::format_to(std::back_inserter(text), R"("parameters":{{"binary_data_size":{}}})",
                           tensor->bytes.size());
        } else {
            write_data(text += R"("data":[)", *tensor);
            close_list(text);
        }
        text += "},";
    }
    close_list(text);
    text += '}';

    Payload payload{std::move(text)};
    if (has_binary) payload.json_bytes = payload.body.size();
    for (const auto& [tensor, is_binary] : tensors) {
        if (is_binary) payload.body += tensor->bytes;
    }
    return payload;
}

}  // namespace

Payload write_request(const Tensors& inputs, bool is_binary) {
    std::vector<std::pair<const Tensor*, bool>> tensors;
    tensors.reserve(inputs.size());
    for (const Tensor& input : inputs) tensors.emplace_back(&input, is_binary);
    return with_tensors(
        is_binary ? R"({"parameters":{"binary_data_output":true},"inputs":)" : R"({"inputs":)",
        tensors);
}

Payload write_response(std::string_view model, std::string_view version,
                       const InferRequest& request, const Tensors& outputs) {
    std::vector<std::pair<const Tensor*, bool>> tensors;
    tensors.reserve(outputs.size());
    for (const auto& [name, is_binary] : request.outputs) {
        const auto output = std::ranges::find(outputs, name, &Tensor::name);
        if (output == outputs.end()) {
            throw ProtocolError(fmt::format("the model gave no \"{}\"", name), Status::failed);
        }
        tensors.emplace_back(&*output, is_binary);
    }
    if (request.outputs.empty()) {
        for (const Tensor& output : outputs) tensors.emplace_back(&output, request.wants_binary);
    }
    return with_tensors(
        fmt::format(R"({{"model_name":{},"model_version":{},"id":{},"outputs":)", in_quotes(model),
                    in_quotes(version), in_quotes(request.id.value_or(""))),
        tensors);
}

std::string write_error(std::string_view message) {
    return fmt::format(R"({{"error":{}}})", in_quotes(message));
}

}  // namespace berth::wire
