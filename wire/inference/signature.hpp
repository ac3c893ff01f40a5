// What a model takes and gives, as its metadata has it.
#pragma once

#include <map>

#include "wire/inference/messages.hpp"

namespace berth::wire {

struct TensorSpec {
    std::string name;
    Datatype datatype{};
    Shape shape;  ///< A length that may vary is `any_length`.
    bool is_optional = false;
    bool has_any_rank = false;  ///< The shape is then [-1], and binds nothing.

    [[nodiscard]] bool has_rows() const { return !shape.empty() && shape.front() == any_length; }

    friend bool operator==(const TensorSpec&, const TensorSpec&) = default;
};

/// For a model that does not describe itself: those tensors, with any lengths.
[[nodiscard]] std::vector<TensorSpec> specs_like(const Tensors& tensors);

struct Signature {
    std::vector<TensorSpec> inputs;
    std::vector<TensorSpec> outputs;
    bool may_have_other_outputs = false;  ///< The outputs are only those that one call gave.

    /// Whether every required input may have any number of rows, and with `outputs_too`, every
    /// output.
    [[nodiscard]] bool takes_batches(bool outputs_too = false) const;

    /// Whether an input that fits is a batch of rows, rather than one value for them all.
    [[nodiscard]] bool is_batched(const Tensor& input) const;

    /// The rows of a request that fits; 1 if none of its inputs is batched.
    [[nodiscard]] std::size_t rows_in(const InferRequest& request) const;

    /// A request that fits, with that many rows in each batched input, which repeats its own rows.
    /// Requires that each has some.
    [[nodiscard]] InferRequest with_rows(InferRequest request, std::size_t rows) const;

    /// What both models take: all but the optional inputs that one of them lacks. Nothing if they
    /// differ in more than those.
    [[nodiscard]] std::optional<Signature> shared_with(const Signature& other) const;

    /// Throws ProtocolError unless the request fits. Puts its inputs in the signature's order.
    void fit(InferRequest& request) const;

    /// Made-up inputs: fractions, random bytes, and 0 for the wider integers, which may be indices.
    /// Other lengths that may vary are 1, and optional inputs are left out.
    [[nodiscard]] Tensors sample(std::size_t rows) const;

    /// As in "pixels UINT8 [-1,784] -> label INT64 [-1]".
    [[nodiscard]] std::string text() const;
};

struct Metadata {
    std::string name;
    std::vector<std::string> versions;
    std::string platform;
    Signature signature;
    std::map<std::string, double> figures;  ///< The model's "parameters" that are numbers.

    /// Either list of the signature may be empty. Throws ProtocolError.
    [[nodiscard]] static Metadata read(std::string_view body);
    [[nodiscard]] std::string write() const;
};

}  // namespace berth::wire
