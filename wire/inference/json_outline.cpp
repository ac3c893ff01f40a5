#include "wire/inference/json_outline.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "wire/inference/non_finite.hpp"

namespace berth::wire {
namespace {

using nlohmann::json;

constexpr std::size_t deepest = 32;
constexpr std::size_t most_values = 20'000;
constexpr std::size_t longest_word = 4096;

/// The message, its list, and a tensor.
constexpr std::size_t depth_of_a_tensor = 3;

template <typename Target, typename Value>
bool can_hold(Value value) {
    if constexpr (std::is_same_v<Target, bool> || std::is_same_v<Value, bool>) {
        return std::is_same_v<Target, Value>;
    } else if constexpr (std::is_floating_point_v<Target>) {
        // What rounds to the largest is not an overflow.
        return !std::isfinite(static_cast<double>(value)) ||
               std::abs(static_cast<double>(value)) / (1 + 0x1p-25) <=
                   std::numeric_limits<Target>::max();
    } else if constexpr (std::is_floating_point_v<Value>) {
        return value == std::trunc(value) && std::abs(value) <= 0x1p53 &&
               std::in_range<Target>(static_cast<std::int64_t>(value));
    } else {
        return std::in_range<Target>(value);
    }
}

/// nlohmann-json's SAX interface.
class Reader {
public:
    /// A tensor whose datatype follows its data needs a second reading, with the first one's list.
    Reader(JsonOutline& outline, const StrictJson& text, std::string_view list,
           std::size_t most_bytes, const json* known)
        : outline_(&outline), text_(&text), list_(list), bytes_left_(most_bytes), known_(known) {}

    [[nodiscard]] bool has_passed_over_data() const { return has_passed_over_data_; }

    /// Among numbers, a null is a missing value.
    bool null() {
        if (const auto number = text_->number_at_null(nulls_++)) return add(*number);
        if (!is_in_data()) return place(nullptr) != nullptr;
        if (datatype_ && !holds_floats()) return reject_element("null");
        return add(std::numeric_limits<double>::quiet_NaN());
    }

    bool boolean(bool value) { return add(value); }
    bool number_integer(std::int64_t value) { return add(value); }
    bool number_unsigned(std::uint64_t value) { return add(value); }
    bool number_float(double value, const std::string& /*text*/) { return add(value); }
    static bool binary(json::binary_t& /*value*/) { return false; }

    bool string(std::string& text) {
        if (!is_in_data()) return place(std::move(short_enough(text))) != nullptr;
        if (!datatype_) return true;
        if (datatype_ != Datatype::bytes) {
            // Protocol Buffers' JSON has the words for what is not finite in quotes.
            const auto number = non_finite_named(text);
            return number && holds_floats() ? add(*number) : reject_element("a string");
        }
        spend(sizeof(std::uint32_t) + text.size());
        append_bytes(*bytes_, static_cast<std::uint32_t>(text.size()));
        *bytes_ += text;
        return true;
    }

    bool key(std::string& name) {
        if (open_.size() == 1) is_in_list_ = name == list_;
        if (open_.back()->contains(name)) {
            throw ProtocolError(fmt::format("the key \"{}\" is there twice", short_enough(name)));
        }
        key_ = std::move(short_enough(name));
        return true;
    }

    bool start_object(std::size_t /*count*/) {
        return is_in_data() ? reject_element("an object") : open(json::object());
    }
    bool end_object() { return end_array(); }

    bool start_array(std::size_t /*count*/) {
        if (!is_in_data()) {
            const bool is_data = is_in_list_ && open_.size() == depth_of_a_tensor &&
                                 open_[1]->is_array() && open_[2]->is_object() && key_ == "data";
            if (!is_data) return open(json::array());
            start_data();
        }
        ++data_depth_;
        return check_depth();
    }

    bool end_array() {
        if (is_in_data()) {
            --data_depth_;
        } else {
            open_.pop_back();
        }
        return true;
    }

    static bool parse_error(std::size_t byte, const std::string& /*token*/,
                            const json::exception& /*error*/) {
        throw ProtocolError(fmt::format("the body is not JSON, from byte {}", byte));
    }

private:
    [[nodiscard]] bool is_in_data() const { return data_depth_ > 0; }
    [[nodiscard]] bool holds_floats() const {
        return datatype_ == Datatype::fp32 || datatype_ == Datatype::fp64;
    }

    void start_data() {
        const std::size_t tensor = open_[1]->size() - 1;
        const json& described = known_ != nullptr ? known_->at(tensor) : *open_.back();
        datatype_.reset();
        if (known_ != nullptr || described.contains("datatype")) datatype_ = datatype_in(described);
        has_passed_over_data_ |= !datatype_;
        bytes_ = &outline_->data[tensor];
        place(json::array());
    }

    template <typename Value>
    bool add(Value value) {
        if (!is_in_data()) return place(value) != nullptr;
        if (!datatype_) return true;
        bool fits = false;
        with_type_of(*datatype_, [&]<typename Target>(Target /*tag*/) {
            fits = can_hold<Target>(value);
            spend(sizeof(Target));
            if (fits) append_bytes(*bytes_, static_cast<Target>(value));
        });
        return fits || reject_element(fmt::to_string(value));
    }

    [[nodiscard]] bool reject_element(std::string_view what) const {
        if (datatype_ == Datatype::fp16 || datatype_ == Datatype::bf16) {
            throw ProtocolError("JSON has no form for 16-bit floats; send them as binary data");
        }
        throw ProtocolError(fmt::format("{} data cannot hold {}",
                                        datatype_ ? name_of(*datatype_) : "a tensor's", what));
    }

    void spend(std::size_t bytes) {
        if (bytes > bytes_left_) {
            throw ProtocolError("the tensors are too large", Status::too_large);
        }
        bytes_left_ -= bytes;
    }

    static std::string& short_enough(std::string& word) {
        if (word.size() <= longest_word) return word;
        throw ProtocolError(fmt::format("a name or a parameter has over {} bytes", longest_word));
    }

    json* place(json value) {
        if (++values_ > most_values) {
            throw ProtocolError(
                fmt::format("the JSON has over {} values beside its data", most_values));
        }
        if (open_.empty()) return &(outline_->document = std::move(value));
        json& parent = *open_.back();
        return &(parent.is_array() ? parent.emplace_back(std::move(value))
                                   : parent[key_] = std::move(value));
    }

    bool open(json container) {
        open_.push_back(place(std::move(container)));
        return check_depth();
    }

    [[nodiscard]] bool check_depth() const {
        if (open_.size() + data_depth_ <= deepest) return true;
        throw ProtocolError(fmt::format("the JSON is nested more than {} deep", deepest));
    }

    JsonOutline* outline_;
    const StrictJson* text_;
    std::string_view list_;
    std::size_t bytes_left_;
    const json* known_;

    std::vector<json*> open_;
    std::string key_;
    std::size_t values_ = 0;
    std::size_t nulls_ = 0;
    bool is_in_list_ = false;

    std::size_t data_depth_ = 0;
    std::optional<Datatype> datatype_;
    std::string* bytes_ = nullptr;
    bool has_passed_over_data_ = false;
};

}  // namespace

JsonOutline::JsonOutline(std::string_view text, std::string_view list, std::size_t most_bytes) {
    const StrictJson strict(text);
    Reader first(*this, strict, list, most_bytes, nullptr);
    json::sax_parse(strict.text(), &first);
    if (!document.is_object()) throw ProtocolError("the body must be a JSON object");
    if (!first.has_passed_over_data()) return;

    const json known = std::move(document[std::string(list)]);
    data.clear();
    Reader second(*this, strict, list, most_bytes, &known);
    json::sax_parse(strict.text(), &second);
}

const json* member(const json& object, const char* key) {
    const auto found = object.find(key);
    return found == object.end() || found->is_null() ? nullptr : &*found;
}

std::string name_in(const json& tensor) {
    const json* name = member(tensor, "name");
    if (name == nullptr || !name->is_string()) throw ProtocolError("a tensor has no \"name\"");
    return name->get<std::string>();
}

Datatype datatype_in(const json& tensor) {
    const json* name = member(tensor, "datatype");
    if (name == nullptr) throw ProtocolError("a tensor has no \"datatype\"");
    const auto datatype =
        name->is_string() ? datatype_named(name->get_ref<const std::string&>()) : std::nullopt;
    if (!datatype) {
        throw ProtocolError(
            fmt::format("{:.40} is not a datatype, as \"FP32\" is", json_text(*name)));
    }
    return *datatype;
}

Shape shape_in(const json& tensor) {
    const json* lengths = member(tensor, "shape");
    const auto is_a_length = [](const json& length) {
        return length.is_number_unsigned()
                   ? std::in_range<std::int64_t>(length.get<std::uint64_t>())
                   : length.is_number_integer();
    };
    if (lengths == nullptr || !lengths->is_array() || lengths->size() > deepest ||
        !std::ranges::all_of(*lengths, is_a_length)) {
        throw ProtocolError("a tensor's \"shape\" must be a short list of 64-bit whole numbers");
    }
    return lengths->get<Shape>();
}

}  // namespace berth::wire
