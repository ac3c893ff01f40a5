// The messages of the Open Inference Protocol, version 2, with Triton's binary tensors. Whatever
// reads one throws ProtocolError.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wire/inference/tensor.hpp"

namespace berth::wire {

/// JSON, and perhaps raw tensors after it.
struct Payload {
    std::string body;
    std::optional<std::size_t> json_bytes;  ///< The header Inference-Header-Content-Length.
};

struct WantedOutput {
    std::string name;
    bool is_binary = false;
};

struct InferRequest {
    std::optional<std::string> id;
    Tensors inputs;
    std::vector<WantedOutput> outputs;  ///< None for all of them.
    bool wants_binary = false;          ///< For a request that names no outputs.
};

/// The request's tensors may take up to `most_bytes`.
[[nodiscard]] InferRequest read_request(const Payload& payload, std::size_t most_bytes);

/// The request asks for every output, in the form in which it sends its inputs.
[[nodiscard]] Payload write_request(const Tensors& inputs, bool is_binary);

[[nodiscard]] Tensors read_outputs(const Payload& response, std::size_t most_bytes);

/// The response's "model_version", if that is near its start, as it is in berth's; the rest is not
/// read.
[[nodiscard]] std::string read_version(const Payload& response);

/// The response has the outputs that the request wants.
[[nodiscard]] Payload write_response(std::string_view model, std::string_view version,
                                     const InferRequest& request, const Tensors& outputs);

[[nodiscard]] std::string write_error(std::string_view message);

/// The message of an error's body, or else the start of the body.
[[nodiscard]] std::string read_error(std::string_view body);

/// Undoes a Content-Encoding of gzip or deflate.
void decompress(Payload& payload, std::string_view encoding, std::size_t most_bytes);

}  // namespace berth::wire
