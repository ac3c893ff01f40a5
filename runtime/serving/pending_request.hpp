// A request between its acceptance and its answer, and the calls that are made of such requests.
#pragma once

#include <map>
#include <set>
#include <span>

#include "runtime/serving/setting.hpp"

namespace berth::runtime {

struct PendingRequest {
    wire::InferRequest request;
    wire::Respond respond;
    Seconds received_at = 0;
    std::optional<std::size_t> pinned_variant;

    std::size_t items = 1;
    bool is_divisible = false;       ///< The rows may be split, and merged with other requests'.
    std::size_t batched_inputs = 0;  ///< These come first; other inputs hold for every row.
    Width width = 0;

    std::size_t variant = 0;
    std::map<std::size_t, wire::InferResponse> pieces;  ///< The answers so far, by first row.
    std::size_t items_done = 0;
    std::set<ConnectionId> connections_lost;  ///< Lost while running a part of the request.

    /// Sets the members from `items` to `width`, for a request that fits the signature. Throws
    /// ProtocolError.
    void measure(const wire::Signature& signature, bool has_independent_rows,
                 double profiled_row_size);

    /// All that a call has of the request but its rows. Requires `is_divisible`.
    [[nodiscard]] wire::InferRequest without_rows() const;

    /// Joins the pieces, once all the items are done. It keeps the parameters on which they all
    /// agree, as the others are true of no more than a piece. Throws ProtocolError.
    [[nodiscard]] wire::InferResponse take_response();
};

/// The bytes of input for each row, which count its elements and the letters of its strings; at
/// least 1. Requires a request that fits the signature.
[[nodiscard]] double row_size(const wire::InferRequest& request, const wire::Signature& signature);

using PendingRequests = std::map<RequestId, PendingRequest>;

/// Requires that every part's request is in `requests`.
[[nodiscard]] wire::Payload write_call(std::span<const Part> call, const PendingRequests& requests,
                                       bool is_binary);

/// Each part's rows of the outputs, with all the call's parameters. Throws ProtocolError if the
/// outputs cannot be cut so.
[[nodiscard]] std::vector<wire::InferResponse> cut_response(std::span<const Part> call,
                                                            wire::InferResponse response);

}  // namespace berth::runtime
