#include "analysis/text/text_table.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"

namespace berth::analysis {

TextTable::TextTable(std::vector<std::string> headings) {
    for (std::string& heading : headings) {
        is_right_aligned_.push_back(heading.starts_with('>'));
        if (is_right_aligned_.back()) heading.erase(0, 1);
    }
    rows_.push_back(std::move(headings));
}

void TextTable::add(std::vector<std::string> cells) {
    cells.resize(is_right_aligned_.size());
    for (std::string& cell : cells) cell = on_one_line(cell);
    rows_.push_back(std::move(cells));
}

std::string TextTable::render() const {
    std::vector<std::size_t> widths(is_right_aligned_.size());
    for (const auto& row : rows_) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            widths[i] = std::max(widths[i], display_width(row[i]));
        }
    }
    std::string text;
    for (const auto& row : rows_) {
        const std::size_t start = text.size();
        for (std::size_t i = 0; i < row.size(); ++i) {
            const std::size_t padding = widths[i] - display_width(row[i]);
            const std::size_t before = is_right_aligned_[i] ? padding : 0;
            text.append(before, ' ').append(row[i]).append(padding - before + 2, ' ');
        }
        text.resize(std::max(start, text.find_last_not_of(' ') + 1));
        text += '\n';
    }
    return text;
}

std::string indented(std::string_view text, std::string_view indent) {
    std::string lines;
    for (const std::string_view line : split(text, "\n")) {
        lines += fmt::format("{}{}\n", indent, printable(line));
    }
    return lines;
}

}  // namespace berth::analysis
