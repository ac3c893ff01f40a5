#include "runtime/jobs/shell_outline.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "base/text.hpp"

namespace berth::runtime {
namespace {

/// Linux passes no longer argument to a program.
constexpr std::size_t longest_script = std::size_t{128} << 10U;
constexpr int deepest_nesting = 100;

constexpr std::string_view word_enders = " \t\n;&|<>()";

// NOLINTBEGIN(misc-no-recursion): the grammar is recursive, and `deepest_nesting` bounds it
class Outliner {
public:
    explicit Outliner(std::string_view script) : script_(script) {}

    std::optional<ShellOutline> run() {
        read_list("");
        return is_lost_ ? std::nullopt : std::optional(std::move(outline_));
    }

private:
    /// Reads commands up to and including `closer`, which is empty for the script's end.
    void read_list(std::string_view closer) {
        if (++depth_ > deepest_nesting) give_up();
        for (skip_space(); !at_end() && !at_closer(closer); skip_space()) {
            if (closer == "esac" && (take(";;&") || take(";;") || take(";&"))) {
                read_patterns();
            } else if (is_among(script_[at_], ";&|")) {
                ++at_;
            } else if (!take_any_word({"then", "elif", "else", "do", "!"})) {
                read_pipeline();
            }
        }
        if (!take(closer)) give_up();
        --depth_;
    }

    void read_pipeline() {
        const std::size_t begin = at_;
        std::size_t end = read_command(false);
        bool is_piped = false;
        while (!next_is("||") && (take("|&") || take("|"))) {
            skip_space();
            end = read_command(true);
            is_piped = true;
        }
        if (at_ == begin) give_up();
        if (is_piped) outline_.pipelines.push_back({begin, end});
    }

    /// Returns where the command ends, before any blanks or comment.
    std::size_t read_command(bool reads_a_pipe) {
        const std::size_t begin = at_;
        std::vector<TextSpan> words;
        const bool is_compound = read_compound();
        std::size_t end = at_;
        for (skip_blanks(); !at_command_end(); skip_blanks()) {
            if (is_compound && !at_redirection()) break;
            if (at_redirection()) {
                read_redirection();
            } else if (next_is("(")) {
                return words.size() == 1 ? read_function_or_timed() : give_up();
            } else {
                words.push_back(read_word());
            }
            end = at_;
        }
        if (!words.empty()) {
            outline_.commands.push_back({std::move(words), {begin, end}, reads_a_pipe});
        }
        return end;
    }

    bool read_compound() {
        for (const char* timed : {"time {", "time for", "time while", "time until", "time if"}) {
            if (at_word(timed)) take("time ");
        }
        if (next_is("((")) {
            skip_brackets('(', ')');
        } else if (take("(")) {
            read_list(")");
        } else if (take_any_word({"{"})) {
            read_list("}");
        } else if (take_any_word({"if"})) {
            read_list("fi");
        } else if (take_any_word({"while", "until"})) {
            read_list("done");
        } else if (take_any_word({"for", "select"})) {
            read_loop_head();
            read_list("done");
        } else if (take_any_word({"case"})) {
            read_case();
        } else if (take_any_word({"[["})) {
            read_condition();
        } else if (take_any_word({"function"})) {
            skip_blanks();
            read_word();
            read_function_or_timed();
        } else {
            return false;
        }
        return true;
    }

    /// What follows `f` in `f() { ...; }`, or `time` in `time (...)`.
    std::size_t read_function_or_timed() {
        if (++depth_ > deepest_nesting) return give_up();
        skip_blanks();
        if (!take("()")) take("( )");
        skip_space();
        const std::size_t end = read_command(false);
        --depth_;
        return end;
    }

    void read_loop_head() {
        skip_blanks();
        read_word();
        skip_space();
        if (!take_any_word({"in"})) return;
        for (skip_blanks(); !at_command_end(); skip_blanks()) skip_token();
    }

    void read_case() {
        skip_blanks();
        read_word();
        skip_space();
        if (!take_any_word({"in"})) give_up();
        read_patterns();
        read_list("esac");
    }

    void read_patterns() {
        skip_space();
        if (at_word("esac")) return;
        while (!at_end() && !take(")")) skip_token();
    }

    void read_condition() {
        while (!at_end() && !take_any_word({"]]"})) skip_token();
    }

    void skip_token() {
        if (read_word().in(script_).empty() && !at_end()) ++at_;
    }

    [[nodiscard]] bool at_redirection() const {
        const std::string_view sign =
            rest().substr(std::min(rest().size(), rest().find_first_not_of("0123456789")));
        return sign.starts_with("&>") ||
               (!sign.empty() && is_among(sign.front(), "<>") && !sign.substr(1).starts_with('('));
    }

    void read_redirection() {
        at_ = script_.find_first_of("<>", at_);
        const bool is_document = next_is("<<") && !next_is("<<<");
        if (!take(">|") && !take("<<-")) {
            at_ = std::min(script_.size(), script_.find_first_not_of("<>&", at_));
        }
        skip_blanks();
        std::string target(read_word().in(script_));
        if (!is_document) return;
        std::erase_if(target, [](char letter) { return is_among(letter, "'\"\\"); });
        document_ends_.push_back(std::move(target));
    }

    TextSpan read_word() {
        const std::size_t begin = at_;
        while (!at_end()) {
            if (take("<(") || take(">(")) {
                read_list(")");
            } else if (next_is("=(")) {  // an array
                ++at_;
                skip_brackets('(', ')');
            } else if (is_among(script_[at_], word_enders) || at_closing_backtick()) {
                break;
            } else {
                skip_part(false);
            }
        }
        return {begin, at_};
    }

    /// Skips one character, or all of the quotes or the substitution that it opens.
    void skip_part(bool in_quotes) {
        if (++depth_ > deepest_nesting) {
            give_up();
        } else if (next_is("\\")) {
            at_ = std::min(script_.size(), at_ + 2);
        } else if (next_is("$((")) {
            ++at_;
            skip_brackets('(', ')');
        } else if (take("$(")) {
            read_list(")");
        } else if (next_is("${")) {
            ++at_;
            skip_brackets('{', '}', in_quotes);
        } else if (take("`")) {
            const bool outer = std::exchange(in_backticks_, true);
            read_list("`");
            in_backticks_ = outer;
        } else if (take("\"")) {
            while (!at_end() && !next_is("\"")) skip_part(true);
            if (!take("\"")) give_up();
        } else if (!in_quotes && take("'")) {
            at_ = std::min(script_.size(), script_.find('\'', at_));
            if (!take("'")) give_up();
        } else {
            ++at_;
        }
        --depth_;
    }

    void skip_brackets(char open, char close, bool in_quotes = false) {
        for (int level = 0; !at_end(); skip_part(in_quotes)) {
            if (script_[at_] == open) ++level;
            if (script_[at_] == close && --level == 0) {
                ++at_;
                return;
            }
        }
        give_up();
    }

    /// Skips blanks and any comment, up to the line's end.
    void skip_blanks() {
        while (take(" ") || take("\t") || take("\\\n")) {
        }
        if (next_is("#")) at_ = std::min(script_.size(), script_.find('\n', at_));
    }

    /// Skips blanks, line ends and the here-documents that follow them.
    void skip_space() {
        for (skip_blanks(); take("\n"); skip_blanks()) {
            for (const std::string& end : std::exchange(document_ends_, {})) skip_document(end);
        }
    }

    void skip_document(std::string_view end) {
        while (!at_end()) {
            const std::string_view line = rest().substr(0, rest().find('\n'));
            at_ = std::min(script_.size(), at_ + line.size() + 1);
            if (line.substr(std::min(line.size(), line.find_first_not_of('\t'))) == end) return;
        }
    }

    [[nodiscard]] bool at_command_end() const {
        return at_end() || at_closing_backtick() ||
               (is_among(script_[at_], "\n;&|)") && !next_is("&>"));
    }

    [[nodiscard]] bool at_closer(std::string_view closer) const {
        return !closer.empty() &&
               (closer == ")" || closer == "`" ? next_is(closer) : at_word(closer));
    }

    [[nodiscard]] bool at_word(std::string_view word) const {
        const std::size_t end = at_ + word.size();
        return next_is(word) && (end == script_.size() || is_among(script_[end], word_enders) ||
                                 (in_backticks_ && script_[end] == '`'));
    }

    bool take_any_word(std::initializer_list<std::string_view> words) {
        return std::ranges::any_of(
            words, [this](std::string_view word) { return at_word(word) && take(word); });
    }

    bool take(std::string_view text) {
        if (!next_is(text)) return false;
        at_ += text.size();
        return true;
    }

    std::size_t give_up() {
        is_lost_ = true;
        return at_ = script_.size();
    }

    [[nodiscard]] std::string_view rest() const { return script_.substr(at_); }
    [[nodiscard]] bool next_is(std::string_view text) const { return rest().starts_with(text); }
    [[nodiscard]] bool at_end() const { return at_ == script_.size(); }
    [[nodiscard]] bool at_closing_backtick() const { return in_backticks_ && next_is("`"); }

    std::string_view script_;
    std::size_t at_ = 0;
    int depth_ = 0;
    bool in_backticks_ = false;
    bool is_lost_ = false;
    std::vector<std::string> document_ends_;
    ShellOutline outline_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<ShellOutline> outline_of(std::string_view script) {
    if (script.size() > longest_script) return std::nullopt;
    return Outliner(script).run();
}

}  // namespace berth::runtime
