// Whether "1.481" and "1,481" in a table are about one and a half, by what its other cells show.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace berth::inline base {

/// The number in `cell`, which may have a point or a comma before its decimals.
[[nodiscard]] std::optional<double> number_with_either_mark(std::string_view cell);

class DecimalMarks {
public:
    /// Spreadsheets that save semicolons write decimal commas.
    explicit DecimalMarks(char separator = ',') : usual_(separator == ';' ? ',' : '.') {}

    void learn_from(std::size_t column, std::string_view cell);

    /// The point or comma in that cell, if it could mark thousands there.
    [[nodiscard]] std::optional<char> doubtful_mark(std::size_t column,
                                                    std::string_view cell) const;

    [[nodiscard]] bool has_decimal_commas() const { return table_.comma; }

private:
    struct Seen {
        bool point = false;
        bool comma = false;
    };

    char usual_;
    Seen table_;
    std::vector<Seen> columns_;
};

}  // namespace berth::inline base
