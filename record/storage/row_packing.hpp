// Between the record's rows and the packed form that Hdf5File reads and writes.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

#include "policies/core/named.hpp"
#include "record/storage/hdf5.hpp"

namespace berth::record {

template <typename Field>
[[nodiscard]] constexpr std::size_t packed_size() {
    if constexpr (Named<Field>) {
        return std::ranges::max(names_of(Field{}), {}, &std::string_view::size).size();
    } else if constexpr (std::is_same_v<Field, std::string>) {
        return sizeof(const char*);
    } else {
        return sizeof(Field);
    }
}

/// An enum with names is stored by name, and an id as its number.
template <typename Field>
[[nodiscard]] constexpr Column::Type column_type() {
    if (Named<Field>) return Column::Type::word;
    if (std::is_same_v<Field, std::string>) return Column::Type::text;
    if (std::is_same_v<Field, double>) return Column::Type::float64;
    return sizeof(Field) == sizeof(std::int32_t) ? Column::Type::int32 : Column::Type::int64;
}

template <typename RowType>
[[nodiscard]] Columns columns_of() {
    Columns columns;
    const RowType sample;
    RowType::columns(sample, [&]<typename Field>(const char* name, const Field& /*value*/,
                                                 std::string_view unit = {}) {
        columns.push_back({name, std::string(unit), column_type<Field>(), packed_size<Field>()});
    });
    return columns;
}

/// The packed form points into the row's strings, so the row must outlive it.
template <typename RowType>
void pack_row(const RowType& row, std::string& packed) {
    RowType::columns(
        row, [&]<typename Field>(const char* /*name*/, const Field& value, auto... /*unit*/) {
            if constexpr (Named<Field>) {
                packed.append(name_of(value))
                    .append(packed_size<Field>() - name_of(value).size(), '\0');
            } else if constexpr (std::is_same_v<Field, std::string>) {
                const char* text = value.c_str();
                packed.append(reinterpret_cast<const char*>(&text), sizeof text);
            } else {
                packed.append(reinterpret_cast<const char*>(&value), sizeof value);
            }
        });
}

/// Takes one row off the front of `packed`.
template <typename RowType>
[[nodiscard]] RowType unpack_row(std::string_view& packed) {
    RowType row;
    RowType::columns(row, [&]<typename Field>(const char* name, Field& value, auto... /*unit*/) {
        const std::string_view cell = packed.substr(0, packed_size<Field>());
        packed.remove_prefix(cell.size());
        if constexpr (Named<Field>) {
            const auto named = from_name<Field>(cell.substr(0, cell.find('\0')));
            if (!named) throw Hdf5Error(std::string("column ") + name + " holds an unknown word");
            value = *named;
        } else if constexpr (std::is_same_v<Field, std::string>) {
            const char* text = nullptr;
            std::memcpy(static_cast<void*>(&text), cell.data(), cell.size());
            value = text != nullptr ? text : "";
        } else {
            std::memcpy(&value, cell.data(), sizeof value);
        }
    });
    return row;
}

}  // namespace berth::record
