#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace berth::analysis {

/// Each column has its heading, and all columns are of one length.
using CsvColumns = std::vector<std::pair<std::string, std::vector<std::string>>>;

/// A cell that a spreadsheet would take for a formula is kept as text by an apostrophe before it.
[[nodiscard]] std::string csv_line(const std::vector<std::string>& cells);
[[nodiscard]] std::string csv_text(const CsvColumns& columns);

/// Throws InputError unless `path` is new and its folder can be written.
void require_new_file(const std::filesystem::path& path);

/// Writes by way of a rename, so that a failure leaves the old file as it was.
void write_file(const std::filesystem::path& path, std::string_view text);

}  // namespace berth::analysis
