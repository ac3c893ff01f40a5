#include "runtime/jobs/shell_script.hpp"

#include <algorithm>
#include <cstdint>
#include <deque>

#include <fmt/format.h>

#include "base/text.hpp"
#include "runtime/jobs/shell_command.hpp"

namespace berth::runtime {
namespace {

enum class Context : std::uint8_t {
    commands,
    backticks,
    single_quotes,
    double_quotes,
    arithmetic,
    comment
};

constexpr std::string_view document_end = "BERTH_END_OF_DOCUMENT";

struct HereDocument {
    std::string end;
    bool is_literal = false;  ///< Its delimiter is quoted, so it expands nothing.
};

/// Copies a script, following just enough of its grammar to know how each mark is quoted.
class Rewriter {
public:
    Rewriter(const Template& command, const PlaceholderValues& value_of)
        : rest_(command.text), name_(command.names.begin()), value_of_(value_of) {}

    std::string run() {
        while (!rest_.empty()) step();
        return assignments_ + script_;
    }

private:
    void step() {
        const Context here = contexts_.back();
        if (rest_.front() == Template::mark) {
            refer_to_value(here);
        } else if (here == Context::comment) {
            if (rest_.front() == '\n') {
                contexts_.pop_back();
            } else {
                copy(1);
            }
        } else if (here == Context::single_quotes) {
            if (!leave("'")) copy(1);
        } else if (rest_.front() == '\\') {
            copy_escape(here == Context::double_quotes);
        } else if (!step_substitution(here)) {
            step_commands();
        }
    }

    /// Handles the syntax that quotes and arithmetic share with commands. False for any other
    /// syntax.
    bool step_substitution(Context here) {
        if (here == Context::backticks && leave("`")) return true;
        if (enter("$((", Context::arithmetic)) {
            contexts_.push_back(Context::arithmetic);  // one for each bracket
            return true;
        }
        if (enter("$(", Context::commands) || enter("`", Context::backticks)) return true;
        if (here == Context::double_quotes) {
            if (!leave("\"")) copy(1);
        } else if (here == Context::arithmetic) {
            if (!enter("(", Context::arithmetic) && !leave(")")) copy(1);
        }
        return here == Context::double_quotes || here == Context::arithmetic;
    }

    void step_commands() {
        const bool starts_word = script_.empty() || is_among(script_.back(), " \t\n;&|(");
        if (enter("'", Context::single_quotes) || enter("\"", Context::double_quotes) ||
            enter("(", Context::commands) || (starts_word && enter("#", Context::comment)) ||
            (contexts_.size() > 1 && contexts_.back() == Context::commands && leave(")"))) {
            return;
        }
        if (rest_.starts_with("<<<")) {
            copy(3);
        } else if (rest_.starts_with("<<")) {
            note_here_document();
        } else if (copy(1) == "\n") {
            for (; !documents_.empty(); documents_.pop_front()) {
                copy_here_document(documents_.front());
            }
        }
    }

    /// A backslash before a mark must not escape the reference that takes the mark's place.
    void copy_escape(bool keeps_backslash) {
        if (rest_.size() < 2 || rest_[1] != Template::mark) {
            copy(2);
            return;
        }
        rest_.remove_prefix(1);
        if (keeps_backslash) script_ += "\\\\";
    }

    /// A document with a quoted delimiter expands nothing, so it could not refer to a variable.
    /// It gets a bare delimiter of berth's instead, and whatever would then expand is escaped.
    void note_here_document() {
        copy(rest_.find_first_not_of("- \t", 2));
        constexpr std::string_view ends_word(" \t\n;&|<>()\0", 11);
        HereDocument document{std::string(rest_.substr(0, rest_.find_first_of(ends_word)))};
        rest_.remove_prefix(document.end.size());
        document.is_literal =
            std::erase_if(document.end, [](char letter) { return is_among(letter, "'\"\\"); }) > 0;
        script_ += document_end;
        documents_.push_back(std::move(document));
    }

    void copy_here_document(const HereDocument& document) {
        while (!rest_.empty()) {
            const std::string_view line = rest_.substr(0, rest_.find('\n'));
            if (line.substr(std::min(line.size(), line.find_first_not_of('\t'))) == document.end) {
                rest_.remove_prefix(line.size());
                script_ += document_end;
                copy(1);
                return;
            }
            for (std::size_t left = line.size() + 1; left > 0 && !rest_.empty(); --left) {
                if (rest_.front() == Template::mark) {
                    refer_to_value(Context::double_quotes);
                    continue;
                }
                if (document.is_literal && is_among(rest_.front(), "$`\\")) script_ += '\\';
                copy(1);
            }
        }
    }

    void refer_to_value(Context here) {
        const std::string variable = fmt::format("berth_value_{}", ++values_);
        std::string value = value_of_(*name_++);
        // bash reads a variable in a sum as a sum in its turn, and that can run commands.
        if (here == Context::arithmetic && !to_double(value)) value = "not a number";
        assignments_ += fmt::format("{}={}; ", variable, shell_quote(value));
        rest_.remove_prefix(1);
        if (here == Context::double_quotes || here == Context::arithmetic) {
            script_ += fmt::format("${{{}}}", variable);
        } else if (here == Context::single_quotes) {
            script_ += fmt::format(R"('"${{{}}}"')", variable);
        } else {
            script_ += fmt::format(R"("${{{}}}")", variable);
        }
    }

    std::string_view copy(std::size_t count) {
        const std::string_view copied = rest_.substr(0, count);
        script_ += copied;
        rest_.remove_prefix(copied.size());
        return copied;
    }

    bool enter(std::string_view opener, Context context) {
        if (!rest_.starts_with(opener)) return false;
        copy(opener.size());
        contexts_.push_back(context);
        return true;
    }

    bool leave(std::string_view closer) {
        if (!rest_.starts_with(closer)) return false;
        copy(closer.size());
        contexts_.pop_back();
        return true;
    }

    std::string_view rest_;
    std::vector<std::string>::const_iterator name_;
    const PlaceholderValues& value_of_;
    std::vector<Context> contexts_{Context::commands};
    std::deque<HereDocument> documents_;
    std::string assignments_;
    std::string script_;
    int values_ = 0;
};

}  // namespace

std::string shell_script(const Template& command, const PlaceholderValues& value_of) {
    if (command.names.empty()) return command.text;
    return Rewriter(command, value_of).run();
}

}  // namespace berth::runtime
