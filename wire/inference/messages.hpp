// The messages of the Open Inference Protocol, version 2, with Triton's binary tensors. Whatever
// reads one throws ProtocolError.
#pragma once

#include <functional>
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
    Parameters parameters;
};

struct InferRequest {
    std::optional<std::string> id;
    Tensors inputs;
    std::vector<WantedOutput> outputs;  ///< None for all of them.
    bool wants_binary = false;          ///< For a request that names no outputs.
    Parameters parameters;
};

struct InferResponse {
    Tensors outputs;
    Parameters parameters;
};

/// The request's tensors may take up to `most_bytes`.
[[nodiscard]] InferRequest read_request(const Payload& payload, std::size_t most_bytes);

/// Whatever form the request wants, this asks for the outputs in the form in which it sends the
/// inputs. It leaves out the id.
[[nodiscard]] Payload write_request(const InferRequest& request, bool is_binary);

[[nodiscard]] InferResponse read_response(const Payload& payload, std::size_t most_bytes);

/// The response's "model_version", if that is near its start, as it is in berth's; the rest is not
/// read.
[[nodiscard]] std::string read_version(const Payload& response);

/// The response has the outputs that the request wants.
[[nodiscard]] Payload write_response(std::string_view model, std::string_view version,
                                     const InferRequest& request, const InferResponse& response);

[[nodiscard]] std::string write_error(std::string_view message);

/// The message of an error's body, or else the start of the body.
[[nodiscard]] std::string read_error(std::string_view body);

/// Undoes a Content-Encoding of gzip or deflate. `on_growth` is told the body's size as that grows,
/// and may throw.
void decompress(Payload& payload, std::string_view encoding, std::size_t most_bytes,
                const std::function<void(std::size_t)>& on_growth);

}  // namespace berth::wire
