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

void keep_those_in(const wire::Parameters& others, wire::Parameters& parameters) {
    std::erase_if(parameters, [&](const auto& parameter) {
        const auto other = others.find(parameter.first);
        return other == others.end() || *other != parameter;
    });
}

}  // namespace

double row_size(const wire::InferRequest& request, const wire::Signature& signature) {
    const std::size_t rows = std::max<std::size_t>(signature.rows_in(request), 1);
    return std::max(1.0, static_cast<double>(bytes_in(request.inputs)) / static_cast<double>(rows));
}

void PendingRequest::measure(const wire::Signature& signature, bool has_independent_rows,
                             double profiled_row_size) {
    wire::Tensors& inputs = request.inputs;
    const auto others = std::ranges::stable_partition(
        inputs, [&](const wire::Tensor& input) { return signature.is_batched(input); });
    const std::span batched(inputs.begin(), others.begin());
    const std::size_t rows = signature.rows_in(request);
    if (has_independent_rows &&
        std::ranges::count(batched, rows, &wire::Tensor::rows) != std::ssize(batched)) {
        throw wire::ProtocolError("the inputs must all have the same number of rows");
    }
    width = width_of(row_size(request, signature) / profiled_row_size);
    // A tensor with no bytes could claim any number of rows.
    if (batched.empty() || batched.front().bytes.empty()) return;
    items = rows;
    is_divisible = has_independent_rows;
    batched_inputs = batched.size();
}

wire::InferRequest PendingRequest::without_rows() const {
    wire::InferRequest empty{.outputs = request.outputs, .parameters = request.parameters};
    for (const wire::Tensor& input : request.inputs) {
        empty.inputs.push_back(empty.inputs.size() < batched_inputs ? input.without_rows() : input);
    }
    return empty;
}

wire::InferResponse PendingRequest::take_response() {
    wire::InferResponse whole = std::move(pieces.extract(pieces.begin()).mapped());
    if (pieces.empty()) return whole;
    for (const auto& [first, piece] : pieces) {
        keep_those_in(piece.parameters, whole.parameters);
        for (std::size_t i = 0; i < whole.outputs.size(); ++i) {
            wire::Tensor& output = whole.outputs[i];
            if (piece.outputs.size() != whole.outputs.size() ||
                !piece.outputs[i].has_rows_like(output)) {
                reject_rows(output);
            }
            output.append_rows(piece.outputs[i], 0, piece.outputs[i].rows());
            keep_those_in(piece.outputs[i].parameters, output.parameters);
        }
    }
    for (const wire::Tensor& output : whole.outputs) {
        if (output.rows() != items) reject_rows(output);
    }
    return whole;
}

wire::Payload write_call(std::span<const Part> call, const PendingRequests& requests,
                         bool is_binary) {
    const PendingRequest& first = requests.at(call.front().request);
    if (call.size() == 1 && call.front().items == first.items) {
        return write_request(first.request, is_binary);
    }
    wire::InferRequest merged = first.without_rows();
    for (const Part& part : call) {
        const wire::Tensors& inputs = requests.at(part.request).request.inputs;
        for (std::size_t i = 0; i < first.batched_inputs; ++i) {
            merged.inputs[i].append_rows(inputs[i], part.first, part.items);
        }
    }
    return write_request(merged, is_binary);
}

std::vector<wire::InferResponse> cut_response(std::span<const Part> call,
                                              wire::InferResponse response) {
    std::vector<wire::InferResponse> pieces(call.size(), {.parameters = response.parameters});
    if (call.size() == 1) {
        pieces.front() = std::move(response);
        return pieces;
    }
    std::size_t rows = 0;
    for (const Part& part : call) rows += part.items;
    for (const wire::Tensor& output : response.outputs) {
        if (output.shape.empty() || output.rows() != rows) reject_rows(output);
        for (std::size_t i = 0, first = 0; i < call.size(); first += call[i++].items) {
            pieces[i]
                .outputs.emplace_back(output.without_rows())
                .append_rows(output, first, call[i].items);
        }
    }
    return pieces;
}

}  // namespace berth::runtime
