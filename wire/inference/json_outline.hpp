// Reads a message's JSON in two parts. Each tensor's "data" goes straight into bytes of its
// datatype, and the little that is left becomes a document, of limited depth and size.
#pragma once

#include <map>
#include <string_view>

#include <nlohmann/json.hpp>

#include "wire/inference/tensor.hpp"

namespace berth::wire {

struct JsonOutline {
    /// `list` is the key of the tensors: "inputs" or "outputs". Throws ProtocolError.
    JsonOutline(std::string_view text, std::string_view list, std::size_t most_bytes);

    nlohmann::json document;
    std::map<std::size_t, std::string> data;  ///< By the tensor's place in the list.
};

/// As JSON, with a replacement for whatever is not UTF-8.
[[nodiscard]] inline std::string json_text(const nlohmann::json& value) {
    return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// Null if it is no object, or has no such member or a null one.
[[nodiscard]] const nlohmann::json* member(const nlohmann::json& object, const char* key);

/// These read a tensor's or a signature's entry. Lengths may be negative.
[[nodiscard]] std::string name_in(const nlohmann::json& tensor);
[[nodiscard]] Datatype datatype_in(const nlohmann::json& tensor);
[[nodiscard]] Shape shape_in(const nlohmann::json& tensor);

}  // namespace berth::wire
