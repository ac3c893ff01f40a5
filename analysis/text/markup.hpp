// A user's text, on one line, in a form that a document shows as it is and never obeys.
#pragma once

#include <string>
#include <string_view>

namespace berth::analysis {

/// For the inside of a paragraph or of a table's cell, in CommonMark and GitHub's extensions.
[[nodiscard]] std::string markdown_text(std::string_view text);

/// Needs no package, and no particular font encoding.
[[nodiscard]] std::string latex_text(std::string_view text);

}  // namespace berth::analysis
