#include "runtime/serving/pending_request.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace berth::runtime {
namespace {

[[noreturn]] void reject_rows(const wire::Tensor& output) {
    throw wire::ProtocolError(
        fmt::format(
            "the model's output \"{}\" is {}, which is not one row of one form for each row of the "
            "input; the service needs independent_rows = false",
            output.name, wire::shape_text(output.shape)),
        wire::Status::failed);
}

}  // namespace

void PendingRequest::count_items(const wire::Signature& signature, bool has_independent_rows) {
    const wire::Tensors& inputs = request.inputs;
    const std::size_t rows = inputs.front().rows();
    if (has_independent_rows &&
        std::ranges::count(inputs, rows, &wire::Tensor::rows) != std::ssize(inputs)) {
        throw wire::ProtocolError("the inputs must all have the same number of rows");
    }
    // A tensor with no bytes could claim any number of rows.
    if (!signature.takes_batches() || inputs.front().bytes.empty()) return;
    items = rows;
    is_divisible = has_independent_rows;
}

wire::Tensors PendingRequest::take_outputs() {
    wire::Tensors whole = std::move(pieces.extract(pieces.begin()).mapped());
    if (pieces.empty()) return whole;
    for (const auto& [first, piece] : pieces) {
        for (std::size_t i = 0; i < whole.size(); ++i) {
            if (piece.size() != whole.size() || !piece[i].has_rows_like(whole[i])) {
                reject_rows(whole[i]);
            }
            whole[i].append_rows(piece[i], 0, piece[i].rows());
        }
    }
    for (const wire::Tensor& output : whole) {
        if (output.rows() != items) reject_rows(output);
    }
    return whole;
}

wire::Payload write_call(std::span<const Part> call, const PendingRequests& requests,
                         bool is_binary) {
    const PendingRequest& first = requests.at(call.front().request);
    if (call.size() == 1 && call.front().items == first.items) {
        return write_request(first.request.inputs, is_binary);
    }
    wire::Tensors merged;
    for (const wire::Tensor& input : first.request.inputs) merged.push_back(input.without_rows());
    for (const Part& part : call) {
        const wire::Tensors& inputs = requests.at(part.request).request.inputs;
        for (std::size_t i = 0; i < merged.size(); ++i) {
            merged[i].append_rows(inputs[i], part.first, part.items);
        }
    }
    return write_request(merged, is_binary);
}

std::vector<wire::Tensors> cut_outputs(std::span<const Part> call, wire::Tensors outputs) {
    std::vector<wire::Tensors> pieces(call.size());
    if (call.size() == 1) {
        pieces.front() = std::move(outputs);
        return pieces;
    }
    std::size_t rows = 0;
    for (const Part& part : call) rows += part.items;
    for (const wire::Tensor& output : outputs) {
        if (output.shape.empty() || output.rows() != rows) reject_rows(output);
        for (std::size_t i = 0, first = 0; i < call.size(); first += call[i++].items) {
            pieces[i].emplace_back(output.without_rows()).append_rows(output, first, call[i].items);
        }
    }
    return pieces;
}

}  // namespace berth::runtime
