// The binary form of messages and of the journal's rows: fields in order, little-endian, with a
// 32-bit count before each string and list. A struct takes part by listing its members, in
// `static auto fields(auto& self)` or, if it is a row of the record, in `columns`.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

namespace berth::inline base {

static_assert(std::endian::native == std::endian::little);

template <typename T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <typename Struct, typename Visit>
void for_each_field(Struct& value, Visit visit) {
    if constexpr (requires { Struct::table; }) {
        Struct::columns(value, [&](auto /*name*/, auto& field, auto... /*unit*/) { visit(field); });
    } else if constexpr (!std::is_empty_v<Struct>) {
        std::apply([&](auto&... fields) { (visit(fields), ...); }, Struct::fields(value));
    }
}

class Encoder {
public:
    template <typename T>
    [[nodiscard]] static std::string encode(const T& value) {
        Encoder encoder;
        encoder.put(value);
        return std::move(encoder.bytes_);
    }

private:
    template <typename T>
    void put(const T& value) {
        if constexpr (Scalar<T>) {
            bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
        } else {
            for_each_field(value, [this](const auto& field) { this->put(field); });
        }
    }

    void put(const std::string& text) {
        put(static_cast<std::uint32_t>(text.size()));
        bytes_ += text;
    }

    template <typename T>
    void put(const std::vector<T>& items) {
        put(static_cast<std::uint32_t>(items.size()));
        for (const T& item : items) put(item);
    }

    template <typename T>
    void put(const std::optional<T>& value) {
        put(static_cast<std::uint8_t>(value.has_value()));
        if (value) put(*value);
    }

    template <typename... Cases>
    void put(const std::variant<Cases...>& value) {
        put(static_cast<std::uint8_t>(value.index()));
        std::visit([this](const auto& held) { this->put(held); }, value);
    }

    std::string bytes_;
};

class DecodeError : public std::runtime_error {
public:
    DecodeError() : std::runtime_error("malformed message; do all nodes run the same berth?") {}
};

class Decoder {
public:
    template <typename T>
    [[nodiscard]] static T decode(std::string_view bytes) {
        Decoder decoder(bytes);
        T value = decoder.next<T>();
        if (!decoder.rest_.empty()) throw DecodeError();
        return value;
    }

private:
    explicit Decoder(std::string_view bytes) : rest_(bytes) {}

    std::string_view take(std::size_t count) {
        if (count > rest_.size()) throw DecodeError();
        const std::string_view taken = rest_.substr(0, count);
        rest_.remove_prefix(count);
        return taken;
    }

    template <typename T>
    T next() {
        T value{};
        get(value);
        return value;
    }

    template <typename T>
    void get(T& value) {
        if constexpr (Scalar<T>) {
            std::memcpy(&value, take(sizeof value).data(), sizeof value);
            if constexpr (requires { names_of(value); }) {
                if (static_cast<std::size_t>(value) >= names_of(value).size()) throw DecodeError();
            }
        } else {
            for_each_field(value, [this](auto& field) { this->get(field); });
        }
    }

    void get(bool& flag) {
        const auto byte = next<std::uint8_t>();
        if (byte > 1) throw DecodeError();
        flag = byte == 1;
    }

    void get(std::string& text) { text = take(next<std::uint32_t>()); }

    template <typename T>
    void get(std::vector<T>& items) {
        for (auto count = next<std::uint32_t>(); count > 0; --count) items.push_back(next<T>());
    }

    template <typename T>
    void get(std::optional<T>& value) {
        if (next<bool>()) value = next<T>();
    }

    template <typename... Cases>
    void get(std::variant<Cases...>& value) {
        const auto wanted = next<std::uint8_t>();
        std::uint8_t index = 0;
        const bool known = ((index++ == wanted && (value = next<Cases>(), true)) || ...);
        if (!known) throw DecodeError();
    }

    std::string_view rest_;
};

}  // namespace berth::inline base
