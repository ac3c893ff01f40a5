#include "analysis/results/columns.hpp"
#include "analysis/results/formats.hpp"
#include "analysis/text/text_table.hpp"
#include "base/text.hpp"

namespace berth::analysis {

std::string text_results(const Results& results) {
    const ResultColumns columns = columns_to_read(results, Medium::terminal);
    std::vector<std::string> headings;
    for (const ResultColumn& column : columns) {
        headings.push_back((column.is_figure ? ">" : "") + on_one_line(column.heading));
    }
    TextTable table(std::move(headings));
    for (const std::vector<ResultRow>* rows : {&results.rows, &results.unranked}) {
        for (const ResultRow& row : *rows) {
            std::vector<std::string> cells;
            cells.reserve(columns.size());
            for (const ResultColumn& column : columns) cells.push_back(column.cell(row));
            table.add(std::move(cells));
        }
    }
    std::string below;
    for (const std::string& note : results.notes) below += note + "\n";
    if (!results.hint.empty()) below += results.hint + "\n";
    return caption_of(results) + "\n\n" + table.render() + (below.empty() ? "" : "\n" + below);
}

}  // namespace berth::analysis
