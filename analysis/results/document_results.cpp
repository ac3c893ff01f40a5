// Tables to paste into a document: Markdown and LaTeX.
#include <absl/strings/str_replace.h>

#include <fmt/format.h>

#include "analysis/results/columns.hpp"
#include "analysis/results/formats.hpp"
#include "analysis/text/markup.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// What stands before, between and after a row's cells.
struct RowMarks {
    std::string_view start;
    std::string_view between;
    std::string_view end;
};

void add_line(const ResultColumns& columns, const RowMarks& marks, const auto& cell_of,
              std::string& text) {
    for (const ResultColumn& column : columns) {
        text += &column == columns.data() ? marks.start : marks.between;
        text += cell_of(column);
    }
    text += marks.end;
}

/// As in "$-1.250 \times 10^{-5} \pm 0.3100$".
std::string latex_figure(std::string_view figure) {
    if (figure.empty()) return "";
    std::string math;
    for (const std::string_view word : split(figure)) {
        const std::size_t mark = word.find('e');
        if (word == trim(plus_minus)) {
            math += " \\pm ";
        } else if (mark == std::string_view::npos) {
            math += absl::StrReplaceAll(std::string(word), {{"inf", "\\infty"}});
        } else {
            const std::string_view power = word.substr(mark + 2);
            math += fmt::format("{} \\times 10^{{{}{}}}", word.substr(0, mark),
                                word[mark + 1] == '-' ? "-" : "",
                                power.substr(power.starts_with('0') ? 1 : 0));
        }
    }
    return "$" + math + "$";
}

}  // namespace

std::string markdown_results(const Results& results) {
    constexpr RowMarks marks{"| ", " | ", " |\n"};
    const ResultColumns columns = columns_to_read(results, Medium::document);
    const auto heading = [](const ResultColumn& column) { return markdown_text(column.heading); };
    const auto rule = [](const ResultColumn& column) { return column.is_figure ? "---:" : "---"; };
    std::string text;
    add_line(columns, marks, heading, text);
    add_line(columns, marks, rule, text);
    for (const ResultRow& row : results.rows) {
        const auto cell = [&](const ResultColumn& column) {
            return column.is_figure ? column.cell(row) : markdown_text(column.cell(row));
        };
        add_line(columns, marks, cell, text);
    }
    text += "\n" + markdown_text(caption_of(results)) + "\n";
    for (const std::string& note : results.notes) text += markdown_text(note) + "\n";
    return text;
}

std::string latex_results(const Results& results) {
    constexpr RowMarks marks{"", " & ", " \\\\\n"};
    const ResultColumns columns = columns_to_read(results, Medium::document);
    const auto side = [](const ResultColumn& column) { return column.is_figure ? "r" : "l"; };
    const auto heading = [](const ResultColumn& column) { return latex_text(column.heading); };
    std::string text;
    add_line(columns, {"\\begin{tabular}{", "", "}\n\\hline\n"}, side, text);
    add_line(columns, marks, heading, text);
    text += "\\hline\n";
    for (const ResultRow& row : results.rows) {
        const auto cell = [&](const ResultColumn& column) {
            return column.is_figure ? latex_figure(column.cell(row)) : latex_text(column.cell(row));
        };
        add_line(columns, marks, cell, text);
    }
    return text + "\\hline\n\\end{tabular}\n";
}

}  // namespace berth::analysis
