#include "record/storage/schema.hpp"

#include <algorithm>
#include <numeric>

namespace berth::record {
namespace {

template <typename Member>
Column describe_column(const char* name) {
    if constexpr (Named<Member>) {
        static_assert(sizeof(Member) == 1, "an enum in a row is a std::uint8_t");
        constexpr auto words = names_of(Member{});
        return {name, ColumnType::word, {words.begin(), words.end()}};
    } else if constexpr (std::is_same_v<Member, std::string>) {
        return {name, ColumnType::text, {}};
    } else if constexpr (std::is_same_v<Member, double>) {
        return {name, ColumnType::float64, {}};
    } else {
        static_assert(std::is_integral_v<Member> || std::is_enum_v<Member>);
        static_assert(sizeof(Member) == sizeof(std::int32_t) ||
                      sizeof(Member) == sizeof(std::int64_t));
        return {name,
                sizeof(Member) == sizeof(std::int32_t) ? ColumnType::int32 : ColumnType::int64,
                {}};
    }
}

template <typename RowType>
Table describe_table() {
    const RowType blank{};
    Table table{Row(blank).index(), std::string(RowType::table), {}, is_sample<RowType>, blank};
    RowType::columns(blank, [&]<typename Member>(const char* name, const Member& member,
                                                 std::string_view unit = {}) {
        const auto offset =
            reinterpret_cast<const char*>(&member) - reinterpret_cast<const char*>(&blank);
        table.fields.push_back(
            {describe_column<Member>(name), std::string(unit), static_cast<std::size_t>(offset)});
    });
    return table;
}

template <typename... RowTypes>
std::vector<Table> describe_tables(const std::variant<RowTypes...>& /*tag*/) {
    return {describe_table<RowTypes>()...};
}

}  // namespace

std::uint64_t total_of(const RowCounts& counts) {
    return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
}

const std::vector<Table>& tables() {
    static const std::vector<Table> all = describe_tables(Row{});
    return all;
}

const Schema& current_schema() {
    static const Schema schema = [] {
        Schema layouts;
        for (const Table& table : tables()) {
            TableLayout& layout = layouts.emplace_back(TableLayout{table.name, {}});
            for (const Field& field : table.fields) layout.columns.push_back(field.column);
        }
        return layouts;
    }();
    return schema;
}

const Table* find_table(std::string_view name) {
    const auto found = std::ranges::find(tables(), name, &Table::name);
    return found == tables().end() ? nullptr : &*found;
}

const char* start_of(const Row& row) {
    return std::visit([](const auto& held) { return reinterpret_cast<const char*>(&held); }, row);
}

char* start_of(Row& row) {
    return std::visit([](auto& held) { return reinterpret_cast<char*>(&held); }, row);
}

}  // namespace berth::record
