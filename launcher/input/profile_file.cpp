#include "launcher/input/profile_file.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "launcher/input/table.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

constexpr std::string_view score_prefix = "score_";
constexpr double highest_slot_number = 1e6;

/// Wider than any real spread, and narrow enough that products and ratios of scores stay finite.
constexpr double lowest_score = 1e-6;
constexpr double highest_score = 1e6;

std::vector<std::size_t> score_columns(const Table& table, std::vector<std::string>& classes) {
    std::vector<std::size_t> columns;
    for (const std::string& heading : table.header().cells) {
        const std::string name = Table::plain_name(heading);
        if (!name.starts_with(score_prefix) || name == score_prefix) continue;
        columns.push_back(table.column(name));
        const std::string plain_class = name.substr(score_prefix.size());
        const bool is_standard = std::ranges::count(probed_classes, plain_class) > 0;
        classes.push_back(is_standard ? plain_class
                                      : printable(heading.substr(score_prefix.size())));
    }
    if (columns.empty()) {
        table.where(table.header())
            .reject(
                "the header names no scores; add a column for each class, such as score_compute");
    }
    return columns;
}

int slot_number(const Table& table, const Table::Row& row, std::size_t column) {
    const double number = table.amount(row, column);
    if (number != std::floor(number) || number > highest_slot_number) {
        table.reject(row, column, "but must be the slot's number on its node, from 0");
    }
    return static_cast<int>(number);
}

}  // namespace

Profile read_profile(const std::filesystem::path& path) {
    const Table table(path, read_text_file(path, "a profile"), "node");
    Profile profile;
    const std::vector<std::size_t> scores = score_columns(table, profile.classes);
    const std::size_t node = table.column("node");
    const auto slot = table.find_column("slot");
    const auto uuid = table.find_column("uuid");

    std::map<std::string, int> rows_of_node;
    std::map<std::string, std::size_t> line_of;
    const auto require_new = [&](const Table::Row& row, const std::string& what) {
        const auto [earlier, is_new] = line_of.emplace(what, row.line);
        if (!is_new) {
            table.where(row).reject(fmt::format("{} already has a row, on line {}; remove one",
                                                printable(what), earlier->second));
        }
    };
    for (const Table::Row& row : table.rows()) {
        ProfileRow& read = profile.rows.emplace_back(ProfileRow{.node = row.cells[node]});
        if (read.node.empty()) table.reject(row, node, "but must name the slot's node");
        read.slot = slot ? slot_number(table, row, *slot) : rows_of_node[read.node]++;
        require_new(row, fmt::format("slot {}:{}", read.node, read.slot));
        if (uuid) read.uuid = row.cells[*uuid];
        if (!read.uuid.empty()) require_new(row, "device " + read.uuid);
        for (const std::size_t column : scores) {
            const double score = read.scores.emplace_back(table.amount(row, column));
            if (score < lowest_score || score > highest_score) {
                table.reject(row, column,
                             "but must be the slot's time over the median slot's, such as 1.25");
            }
        }
    }
    return profile;
}

}  // namespace berth
