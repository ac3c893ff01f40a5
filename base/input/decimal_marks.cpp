#include "base/input/decimal_marks.hpp"

#include <algorithm>
#include <string>

#include "base/text.hpp"

namespace berth::inline base {
namespace {

/// The mark of "1,234" or "-123.456". That of "0,234" or "1,23" can only be a decimal one.
std::optional<char> mark_before_three_digits(std::string_view cell) {
    constexpr std::string_view digits = "0123456789";
    if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
    const std::size_t place = cell.find_first_not_of(digits);
    if (place < 1 || place > 3 || cell.size() != place + 4 || cell.starts_with('0') ||
        !is_among(cell[place], ".,") || cell.find_last_not_of(digits) != place) {
        return std::nullopt;
    }
    return cell[place];
}

}  // namespace

std::optional<double> number_with_either_mark(std::string_view cell) {
    if (!is_among(',', cell)) return to_double(cell);
    std::string with_a_point(cell);
    std::ranges::replace(with_a_point, ',', '.');
    return to_double(with_a_point);
}

void DecimalMarks::learn_from(std::size_t column, std::string_view cell) {
    if (column >= columns_.size()) columns_.resize(column + 1);
    for (const auto& [mark, seen] : {std::pair('.', &Seen::point), std::pair(',', &Seen::comma)}) {
        if (!(columns_[column].*seen) && is_among(mark, cell) && number_with_either_mark(cell) &&
            !mark_before_three_digits(cell)) {
            columns_[column].*seen = table_.*seen = true;
        }
    }
}

std::optional<char> DecimalMarks::doubtful_mark(std::size_t column, std::string_view cell) const {
    const std::optional<char> mark = mark_before_three_digits(cell);
    if (!mark) return std::nullopt;
    for (const Seen& seen : {columns_.at(column), table_}) {
        if (*mark == '.' ? seen.comma : seen.point) return mark;
        if (seen.point || seen.comma) return std::nullopt;
    }
    return *mark == usual_ ? std::nullopt : mark;
}

}  // namespace berth::inline base
