// What a model takes and gives, as its metadata has it.
#pragma once

#include <map>

#include "wire/inference/messages.hpp"

namespace berth::wire {

struct TensorSpec {
    std::string name;
    Datatype datatype{};
    Shape shape;  ///< A length that may vary is `any_length`.

    friend bool operator==(const TensorSpec&, const TensorSpec&) = default;
};

struct Signature {
    std::vector<TensorSpec> inputs;
    std::vector<TensorSpec> outputs;

    friend bool operator==(const Signature&, const Signature&) = default;

    /// Whether every input may have any number of rows, and with `outputs_too`, every output.
    [[nodiscard]] bool takes_batches(bool outputs_too = false) const;

    /// Throws ProtocolError unless the request fits. Puts its inputs in the signature's order.
    void fit(InferRequest& request) const;

    /// Made-up inputs: fractions, random bytes, and 0 for the wider integers, which may be indices.
    /// Other lengths that may vary are 1.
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

    /// Throws ProtocolError.
    [[nodiscard]] static Metadata read(std::string_view body);
    [[nodiscard]] std::string write() const;
};

/// The tensors with that many rows, each repeating its own rows. Requires that each has some.
[[nodiscard]] Tensors with_rows(const Tensors& tensors, std::size_t rows);

}  // namespace berth::wire
