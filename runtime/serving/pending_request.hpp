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
    bool is_divisible = false;  ///< The rows may be split, and merged with other requests'.

    std::size_t variant = 0;
    std::map<std::size_t, wire::Tensors> pieces;  ///< The outputs so far, by their first rows.
    std::size_t items_done = 0;
    std::set<ConnectionId> connections_lost;  ///< Lost while running a part of the request.

    /// Sets `items` and `is_divisible`. Throws ProtocolError.
    void count_items(const wire::Signature& signature, bool has_independent_rows);

    /// Joins the pieces, once all the items are done. Throws ProtocolError.
    [[nodiscard]] wire::Tensors take_outputs();
};

using PendingRequests = std::map<RequestId, PendingRequest>;

/// Requires that every part's request is in `requests`.
[[nodiscard]] wire::Payload write_call(std::span<const Part> call, const PendingRequests& requests,
                                       bool is_binary);

/// The outputs of each part. Throws ProtocolError if they cannot be cut so.
[[nodiscard]] std::vector<wire::Tensors> cut_outputs(std::span<const Part> call,
                                                     wire::Tensors outputs);

}  // namespace berth::runtime
