#pragma once

#include <string>
#include <vector>

namespace berth::analysis {

/// Columns for a terminal.
class TextTable {
public:
    /// A heading that starts with ">" is that of a right-aligned column.
    explicit TextTable(std::vector<std::string> headings);

    /// Cells that are left off at the end are blank.
    void add(std::vector<std::string> cells);

    [[nodiscard]] std::string render() const;

private:
    std::vector<bool> is_right_aligned_;
    std::vector<std::vector<std::string>> rows_;
};

/// `text` with `indent` before each of its lines, and a newline after each.
[[nodiscard]] std::string indented(std::string_view text, std::string_view indent);

}  // namespace berth::analysis
