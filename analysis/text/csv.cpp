#include "analysis/text/csv.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cmath>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

std::string cell_text(const std::string& cell) {
    const std::string_view content = trim(cell);
    const bool is_formula = !content.empty() && is_among(content.front(), "=+-@") &&
                            !std::isfinite(to_double(cell).value_or(HUGE_VAL));
    // Semicolons and tabs are what some spreadsheets split at.
    if (!is_formula && cell.find_first_of(",;\t\"\r\n#") == std::string::npos) return cell;
    std::string quoted = is_formula ? "\"'" : "\"";
    for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
    return quoted + "\"";
}

}  // namespace

std::string csv_line(const std::vector<std::string>& cells) {
    std::string line;
    for (const std::string& cell : cells) line.append(cell_text(cell)).push_back(',');
    line.back() = '\n';
    return line;
}

std::string csv_text(const CsvColumns& columns) {
    std::string text;
    for (std::size_t line = 0; line <= columns.front().second.size(); ++line) {
        std::vector<std::string> row;
        for (const auto& [heading, cells] : columns) {
            row.push_back(line == 0 ? heading : cells[line - 1]);
        }
        text += csv_line(row);
    }
    return text;
}

void require_new_file(const std::filesystem::path& path) {
    std::error_code unreadable;
    if (exists(path, unreadable)) {
        throw InputError(fmt::format("{}: exists already; name another file, or remove this one",
                                     path.string()));
    }
    if (access(absolute(path).parent_path().c_str(), W_OK) != 0) {
        throw InputError(fmt::format("{}: cannot be written: {}; name a file in another folder",
                                     path.string(), errno_text()));
    }
}

void write_file(const std::filesystem::path& path, std::string_view text) {
    const std::filesystem::path draft = fmt::format("{}.{}.part", path.string(), getpid());
    if (!Descriptor::open(draft, O_WRONLY | O_CREAT | O_EXCL).write(text)) {
        throw_errno("cannot write " + draft.string());
    }
    rename(draft, path);
}

}  // namespace berth::analysis
