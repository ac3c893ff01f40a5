#include "analysis/text/markup.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// Such an underscore is no emphasis, and names such as eval_loss stay easy to read unrendered.
bool is_inside_a_word(std::string_view text, std::size_t at) {
    return at > 0 && at + 1 < text.size() &&
           absl::ascii_isalnum(static_cast<unsigned char>(text[at - 1])) &&
           absl::ascii_isalnum(static_cast<unsigned char>(text[at + 1]));
}

}  // namespace

std::string markdown_text(std::string_view text) {
    const std::string line = on_one_line(text);
    std::string safe;
    for (std::size_t at = 0; at < line.size(); ++at) {
        const char letter = line[at];
        const bool makes_a_link = line.compare(at, 3, "://") == 0 ||
                                  (letter == '.' && std::string_view(safe).ends_with("www"));
        if (is_among(letter, "\\`*[]|~$@{}") || makes_a_link ||
            (letter == '_' && !is_inside_a_word(line, at))) {
            safe += '\\';
        }
        safe += letter;
    }
    return absl::StrReplaceAll(safe, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

std::string latex_text(std::string_view text) {
    std::string line = on_one_line(text);
    if (line.find_first_of("\\{}$&#_%^~<>|\"`'[]*-") == std::string::npos) return line;
    // A row that starts with [ or * would be read as an option of the \\ before it.
    return absl::StrReplaceAll(line, {{"\\", "\\textbackslash{}"},
                                      {"{", "\\{"},
                                      {"}", "\\}"},
                                      {"$", "\\$"},
                                      {"&", "\\&"},
                                      {"#", "\\#"},
                                      {"_", "\\_"},
                                      {"%", "\\%"},
                                      {"^", "\\textasciicircum{}"},
                                      {"~", "\\textasciitilde{}"},
                                      {"<", "\\textless{}"},
                                      {">", "\\textgreater{}"},
                                      {"|", "\\textbar{}"},
                                      {"\"", "\\texttt{\\char34}"},
                                      {"`", "\\textasciigrave{}"},
                                      {"'", "\\textquotesingle{}"},
                                      {"[", "{[}"},
                                      {"]", "{]}"},
                                      {"*", "{*}"},
                                      {"--", "-{}-{}"}});
}

}  // namespace berth::analysis
