#include "wire/inference/signature.hpp"

#include <algorithm>
#include <random>
#include <utility>

#include <fmt/format.h>

#include "wire/inference/json_outline.hpp"

namespace berth::wire {
namespace {

using nlohmann::json;

/// Some exporters list every weight as an optional input, so a long list is cut short.
std::string describe(const std::vector<TensorSpec>& specs) {
    constexpr std::size_t longest = 1000;
    std::string text;
    for (const TensorSpec& spec : specs) {
        if (text.size() > longest) return text + ", and more";
        text +=
            fmt::format("{}{} {} {}{}", text.empty() ? "" : ", ", spec.name, name_of(spec.datatype),
                        shape_text(spec.shape), spec.is_optional ? " (optional)" : "");
    }
    return text;
}

void require_fit(const Tensor& input, const TensorSpec& spec) {
    const auto fits = [](std::int64_t given, std::int64_t wanted) {
        return wanted == any_length || given == wanted;
    };
    if (input.datatype != spec.datatype ||
        (!spec.has_any_rank && !std::ranges::equal(input.shape, spec.shape, fits))) {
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
        const auto is_set = [&](const char* key) {
            const json* value = member(entry, key);
            return value != nullptr && *value == true;
        };
        specs.push_back({name_in(entry), datatype_in(entry), std::move(shape), is_set("optional"),
                         is_set("any_rank")});
    }
    return specs;
}

json list_of(const std::vector<TensorSpec>& specs) {
    json list = json::array();
    for (const TensorSpec& spec : specs) {
        list.push_back(
            {{"name", spec.name}, {"datatype", name_of(spec.datatype)}, {"shape", spec.shape}});
        if (spec.is_optional) list.back()["optional"] = true;
        if (spec.has_any_rank) list.back()["any_rank"] = true;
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

std::vector<TensorSpec> specs_like(const Tensors& tensors) {
    std::vector<TensorSpec> specs;
    specs.reserve(tensors.size());
    for (const Tensor& tensor : tensors) {
        specs.push_back({tensor.name, tensor.datatype, Shape(tensor.shape.size(), any_length)});
    }
    return specs;
}

bool Signature::takes_batches(bool outputs_too) const {
    const auto allows_batches = [](const TensorSpec& spec) {
        return spec.is_optional || spec.has_rows();
    };
    return !std::ranges::all_of(inputs, &TensorSpec::is_optional) &&
           std::ranges::all_of(inputs, allows_batches) &&
           (!outputs_too || std::ranges::all_of(outputs, &TensorSpec::has_rows));
}

bool Signature::is_batched(const Tensor& input) const {
    return !input.shape.empty() && takes_batches() &&
           std::ranges::find(inputs, input.name, &TensorSpec::name)->has_rows();
}

std::size_t Signature::rows_in(const InferRequest& request) const {
    for (const Tensor& input : request.inputs) {
        if (is_batched(input)) return input.rows();
    }
    return 1;
}

InferRequest Signature::with_rows(InferRequest request, std::size_t rows) const {
    for (Tensor& input : request.inputs) {
        if (!is_batched(input)) continue;
        const Tensor given = std::exchange(input, input.without_rows());
        while (input.rows() < rows) {
            input.append_rows(given, 0, std::min(given.rows(), rows - input.rows()));
        }
    }
    return request;
}

std::optional<Signature> Signature::shared_with(const Signature& other) const {
    const auto inputs_kept = [](Signature own, const Signature& its) {
        std::erase_if(own.inputs, [&](const TensorSpec& spec) {
            return spec.is_optional && std::ranges::count(its.inputs, spec) == 0;
        });
        return std::move(own.inputs);
    };
    Signature shared{inputs_kept(*this, other), outputs,
                     may_have_other_outputs && other.may_have_other_outputs};
    if (shared.inputs != inputs_kept(other, *this) || outputs != other.outputs) return std::nullopt;
    return shared;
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
        const auto count = std::ranges::count(given, spec.name, &Tensor::name);
        if (count == 0 && spec.is_optional) continue;
        if (count != 1) {
            throw ProtocolError(fmt::format("the input \"{}\" is {}", spec.name,
                                            count == 0 ? "missing" : "there more than once"));
        }
        std::iter_swap(place, std::ranges::find(given, spec.name, &Tensor::name));
        require_fit(*place++, spec);
    }
    for (const WantedOutput& output : request.outputs) {
        if ((!may_have_other_outputs && !has(outputs, output.name)) ||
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
    for (const TensorSpec& spec : inputs) {
        if (spec.is_optional) continue;
        Tensor& tensor = tensors.emplace_back(Tensor{spec.name, spec.datatype, spec.shape});
        std::ranges::replace(tensor.shape, any_length, 1);
        if (takes_batches()) tensor.shape.front() = static_cast<std::int64_t>(rows);
        const std::size_t count = element_count(tensor.shape);
        if (count > most_elements) {
            throw ProtocolError(
                fmt::format("\"{}\" is too large at {}", spec.name, shape_text(tensor.shape)));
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

}  // namespace berth::wire
