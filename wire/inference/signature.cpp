#include "wire/inference/signature.hpp"

#include <algorithm>
#include <random>

#include <fmt/format.h>

#include "wire/inference/json_outline.hpp"

namespace berth::wire {
namespace {

using nlohmann::json;

std::string describe(const std::vector<TensorSpec>& specs) {
    std::string text;
    for (const auto& [name, datatype, shape] : specs) {
        text += fmt::format("{}{} {} {}", text.empty() ? "" : ", ", name, name_of(datatype),
                            shape_text(shape));
    }
    return text;
}

void require_fit(const Tensor& input, const TensorSpec& spec) {
    const auto fits = [](std::int64_t given, std::int64_t wanted) {
        return wanted == any_length || given == wanted;
    };
    if (input.datatype != spec.datatype || !std::ranges::equal(input.shape, spec.shape, fits)) {
        throw ProtocolError(fmt::format("the input \"{}\" is {} {}, but must be {} {}", spec.name,
                                        name_of(input.datatype), shape_text(input.shape),
                                        name_of(spec.datatype), shape_text(spec.shape)));
    }
}

std::vector<TensorSpec> specs_in(const json& document, const char* list) {
    std::vector<TensorSpec> specs;
    const json* entries = member(document, list);
    if (entries == nullptr || !entries->is_array()) return specs;
    for (const json& entry : *entries) {
        Shape shape = shape_in(entry);
        for (std::int64_t& length : shape) length = std::max(length, any_length);
        specs.push_back({name_in(entry), datatype_in(entry), std::move(shape)});
    }
    return specs;
}

json list_of(const std::vector<TensorSpec>& specs) {
    json list = json::array();
    for (const auto& [name, datatype, shape] : specs) {
        list.push_back({{"name", name}, {"datatype", name_of(datatype)}, {"shape", shape}});
    }
    return list;
}

void append_made_up(Tensor& tensor, std::minstd_rand& random) {
    const auto fraction = std::generate_canonical<double, 24>(random);
    switch (tensor.datatype) {
        case Datatype::bytes: tensor.append_string("0"); break;
        case Datatype::fp32: append_bytes(tensor.bytes, static_cast<float>(fraction)); break;
        case Datatype::fp64: append_bytes(tensor.bytes, fraction); break;
        case Datatype::uint8:
            append_bytes(tensor.bytes, static_cast<std::uint8_t>(255 * fraction));
            break;
        default: tensor.bytes.append(size_of(tensor.datatype), '\0');
    }
}

}  // namespace

bool Signature::takes_batches(bool outputs_too) const {
    const auto has_rows = [](const TensorSpec& spec) {
        return !spec.shape.empty() && spec.shape.front() == any_length;
    };
    return std::ranges::all_of(inputs, has_rows) &&
           (!outputs_too || std::ranges::all_of(outputs, has_rows));
}

void Signature::fit(InferRequest& request) const {
    const auto has = [](const std::vector<TensorSpec>& specs, const std::string& name) {
        return std::ranges::count(specs, name, &TensorSpec::name) > 0;
    };
    Tensors& given = request.inputs;
    for (const Tensor& input : given) {
        if (!has(inputs, input.name)) {
            throw ProtocolError(fmt::format("the model has no input \"{}\"; it takes {}",
                                            input.name, describe(inputs)));
        }
    }
    for (auto place = given.begin(); const TensorSpec& spec : inputs) {
        if (const auto count = std::ranges::count(given, spec.name, &Tensor::name); count != 1) {
            throw ProtocolError(fmt::format("the input \"{}\" is {}", spec.name,
                                            count == 0 ? "missing" : "there more than once"));
        }
        std::iter_swap(place, std::ranges::find(given, spec.name, &Tensor::name));
        require_fit(*place++, spec);
    }
    for (const WantedOutput& output : request.outputs) {
        if (!has(outputs, output.name) ||
            std::ranges::count(request.outputs, output.name, &WantedOutput::name) > 1) {
            throw ProtocolError(
                fmt::format("the output \"{}\" is unknown or repeated; the model gives {}",
                            output.name, describe(outputs)));
        }
    }
}

Tensors Signature::sample(std::size_t rows) const {
    constexpr std::size_t most_elements = std::size_t{1} << 28U;
    std::minstd_rand random(static_cast<std::uint32_t>(rows));
    Tensors tensors;
    for (const auto& [name, datatype, shape] : inputs) {
        Tensor& tensor = tensors.emplace_back(Tensor{name, datatype, shape});
        std::ranges::replace(tensor.shape, any_length, 1);
        if (takes_batches()) tensor.shape.front() = static_cast<std::int64_t>(rows);
        const std::size_t count = element_count(tensor.shape);
        if (count > most_elements) {
            throw ProtocolError(
                fmt::format("\"{}\" is too large at {}", name, shape_text(tensor.shape)));
        }
        for (std::size_t i = 0; i < count; ++i) append_made_up(tensor, random);
    }
    return tensors;
}

std::string Signature::text() const {
    return describe(inputs) + " -> " + describe(outputs);
}

Metadata Metadata::read(std::string_view body) {
    const json document = JsonOutline(body, "", 0).document;
    const auto text_at = [&](const char* key) {
        const json* value = member(document, key);
        return value != nullptr && value->is_string() ? value->get<std::string>() : "";
    };
    Metadata metadata{.name = text_at("name"),
                      .platform = text_at("platform"),
                      .signature = {specs_in(document, "inputs"), specs_in(document, "outputs")}};
    if (metadata.signature.inputs.empty() || metadata.signature.outputs.empty()) {
        throw ProtocolError("the model's metadata lists no inputs or no outputs");
    }
    if (const json* parameters = member(document, "parameters")) {
        for (const auto& entry : parameters->items()) {
            if (entry.value().is_number()) {
                metadata.figures[entry.key()] = entry.value().get<double>();
            }
        }
    }
    return metadata;
}

std::string Metadata::write() const {
    return json_text({{"name", name},
                      {"versions", versions},
                      {"platform", platform},
                      {"inputs", list_of(signature.inputs)},
                      {"outputs", list_of(signature.outputs)},
                      {"parameters", figures}});
}

Tensors with_rows(const Tensors& tensors, std::size_t rows) {
    Tensors resized;
    for (const Tensor& tensor : tensors) {
        Tensor& copy = resized.emplace_back(tensor.without_rows());
        while (copy.rows() < rows) {
            copy.append_rows(tensor, 0, std::min(tensor.rows(), rows - copy.rows()));
        }
    }
    return resized;
}

}  // namespace berth::wire
