#include "record/secrets/secrets.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "record/folder/run_folder.hpp"
#include "record/secrets/secret_words.hpp"

namespace berth::record {
namespace {

constexpr std::string_view alias_start = "hidden-";
constexpr std::size_t alias_digits = 8;

/// How a shell writes a single quote between single quotes.
constexpr std::string_view nested_quote = R"('\'')";

/// A harmless value is searched for secrets inside it, unless that could take quadratic time.
constexpr std::size_t longest_second_look = 2048;

bool is_name_letter(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || letter == '_' || letter == '-' || letter == '.';
}

std::string_view opening_quote(std::string_view text) {
    for (const std::string_view quote : {nested_quote, {R"(\")"}, {"'"}, {"\""}}) {
        if (text.starts_with(quote)) return quote;
    }
    return {};
}

/// Up to that closing quote, or to the end.
std::string_view until_quote(std::string_view text, std::string_view quote) {
    for (std::size_t at = 0; at < text.size(); ++at) {
        const std::string_view rest = text.substr(at);
        if (quote == "'" && rest.starts_with(nested_quote)) {
            at += nested_quote.size() - 1;
        } else if (rest.starts_with(quote)) {
            return text.substr(0, at);
        } else if (quote == "\"" && rest.starts_with('\\')) {
            ++at;
        }
    }
    return text;
}

std::string_view unquoted_word(std::string_view text) {
    std::size_t length = 0;
    while (length < text.size() && !is_among(text[length], " \t\r\n;|&<>)`'\"")) {
        length += text[length] == '\\' ? 2U : 1U;
    }
    return text.substr(0, length);
}

std::string_view without_leading(std::string_view text, std::string_view letters) {
    return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

class SecretFinder {
public:
    explicit SecretFinder(std::string_view text) : text_(text) {}

    std::vector<std::string_view> run() && {
        while (next_ < text_.size()) {
            const std::size_t start = next_;
            while (next_ < text_.size() && is_name_letter(text_[next_])) ++next_;
            if (next_ == start) {
                ++next_;
            } else {
                look_at(text_.substr(start, next_ - start), text_.substr(0, start),
                        text_.substr(next_));
            }
        }
        return std::move(found_);
    }

private:
    void look_at(std::string_view name, std::string_view before, std::string_view after) {
        if (is_issued_key(name) || name.data() == later_.data()) {
            take(name);
        } else if (after.starts_with("://")) {
            look_at_url(after.substr(3, longest_second_look));
        } else if (name == "-u" || name == "--user") {
            look_at_account(value_in(without_leading(after, " =")));
        } else if (name.starts_with("-p") && std::exchange(is_logging_in_, false)) {
            const std::string_view joined = text_.substr(start_of(name) + 2);
            consider(Secrecy::sure, value_in(without_leading(joined, " ")));
        } else if ((name == "Bearer" || name == "bearer") && after.starts_with(' ')) {
            const std::string_view value = value_in(without_leading(after, " "));
            if (value != "token") consider(Secrecy::sure, value);
        } else if (name == "login" || name == "sshpass") {
            is_logging_in_ = true;
            look_at_bare_value(after);
            look_among_arguments(after);
        } else if (name.starts_with("mysql") || name.starts_with("mariadb")) {
            is_logging_in_ = true;
        } else if (const Secrecy secrecy = secrecy_of(name); secrecy != Secrecy::none) {
            look_behind_name(name, secrecy, before, after);
        }
    }

    void look_behind_name(std::string_view name, Secrecy secrecy, std::string_view before,
                          std::string_view after) {
        const std::string_view closing = opening_quote(after);
        after.remove_prefix(closing.size());
        if (!closing.empty() && after.starts_with(']')) after.remove_prefix(1);  // os.environ's
        // In '--password=a b' the value runs to the quote, but not in sh -c 'TOKEN=a train'.
        std::string_view enclosing;
        if (closing.empty() && (before.ends_with('\'') || before.ends_with('"'))) {
            if (!before.substr(0, before.size() - 1).ends_with("c ")) {
                enclosing = before.substr(before.size() - 1);
            }
        }
        const std::string_view spaced = without_leading(after, " ");
        if (after.starts_with('=') && !after.starts_with("==") && !after.starts_with("= ")) {
            consider(secrecy, value_in(after.substr(1), enclosing));
        } else if (spaced.starts_with("= ")) {
            if (!opening_quote(spaced.substr(2)).empty()) {
                consider(secrecy, value_in(spaced.substr(2)));
            }
        } else if (after.starts_with(':')) {
            if (secrecy > Secrecy::possible) look_at_header(secrecy, after.substr(1), enclosing);
        } else if (name.starts_with('-')) {
            look_at_argument(secrecy, after, !closing.empty());
        } else if (secrecy > Secrecy::possible) {
            look_at_bare_value(after);
        }
    }

    /// What follows an option on a command line, or in a list as Python prints one.
    void look_at_argument(Secrecy secrecy, std::string_view after, bool may_be_listed) {
        const std::string_view rest = without_leading(after, may_be_listed ? ", \t\n" : " \t\n\\");
        const std::string_view value = value_in(rest);
        const bool is_option =
            value.starts_with("--") || (value.starts_with('-') && value.size() < 4);
        if (rest.size() == after.size() || is_option) return;
        consider(secrecy, value);
        // Some options take several keys.
        while (secrecy == Secrecy::sure && next_ > start_of(rest) &&
               text_.substr(next_).starts_with(' ')) {
            const std::string_view more = unquoted_word(text_.substr(next_ + 1));
            if (!looks_random(more) || is_among('/', more)) break;
            take(more);
        }
    }

    /// A member of JSON or YAML counts as a header too.
    void look_at_header(Secrecy secrecy, std::string_view rest, std::string_view enclosing) {
        rest = without_leading(rest, " -");
        for (const std::string_view scheme : {"bearer ", "basic ", "token "}) {
            if (lower_case(rest.substr(0, scheme.size())) == scheme) {
                rest.remove_prefix(scheme.size());
            }
        }
        consider(secrecy, value_in(rest, enclosing));
    }

    /// As in `wandb login KEY`, where only its looks tell a key from the next word of a sentence.
    void look_at_bare_value(std::string_view after) {
        const std::string_view value = value_in(without_leading(after, " "));
        if (after.starts_with(' ') && looks_random(value)) {
            consider(Secrecy::possible, value);
        } else {
            pass_over(value);
        }
    }

    /// As in `wandb login --relogin KEY`.
    void look_among_arguments(std::string_view after) {
        if (!after.starts_with(" --")) return;
        after = after.substr(0, longest_second_look);
        for (const std::string_view word :
             split(after.substr(0, after.find_first_of(";|&\n'\"")))) {
            if (looks_random(word) && !is_among('/', word) && !word.starts_with('$')) later_ = word;
        }
    }

    /// curl's user:password, and not docker's 1000:1000.
    void look_at_account(std::string_view account) {
        const std::size_t colon = account.find(':');
        if (colon != std::string_view::npos && !to_integer(account.substr(0, colon))) {
            consider(Secrecy::sure, account.substr(colon + 1));
        } else {
            pass_over(account);
        }
    }

    void look_at_url(std::string_view rest) {
        rest = rest.substr(0, rest.find_first_of(" \t\r\n'\""));
        const std::string_view authority = rest.substr(0, rest.find_first_of("/?"));
        const std::size_t colon = authority.find(':');
        const bool has_colon = colon != std::string_view::npos;
        std::size_t end = authority.rfind('@');
        // What is no port is a password with a slash in it.
        if (end == std::string_view::npos && has_colon &&
            !to_integer(authority.substr(colon + 1))) {
            end = rest.find('@');
        }
        if (end == std::string_view::npos || rest.substr(end).starts_with("@sha256:")) return;
        if (colon < end) {
            consider(Secrecy::sure, rest.substr(colon + 1, end - colon - 1));
        } else if (looks_random(rest.substr(0, end))) {
            take(rest.substr(0, end));
        }
    }

    static std::string_view value_in(std::string_view text, std::string_view enclosing = {}) {
        const std::string_view quote = opening_quote(text);
        if (!quote.empty() && quote != enclosing) {
            return until_quote(text.substr(quote.size()), quote);
        }
        return enclosing.empty() ? unquoted_word(text) : until_quote(text, enclosing);
    }

    void consider(Secrecy secrecy, std::string_view value) {
        if (value.empty()) return;
        const bool is_literal = text_[start_of(value) - 1] == '\'';
        if ((is_literal || !value.starts_with('$')) && fits(secrecy, value)) {
            take(value);
        } else {
            pass_over(value);
        }
    }

    void take(std::string_view secret) {
        found_.push_back(secret);
        next_ = start_of(secret) + secret.size();
    }

    void pass_over(std::string_view value) {
        if (value.size() > longest_second_look) {
            next_ = std::max(next_, start_of(value) + value.size() - longest_second_look);
        }
    }

    [[nodiscard]] std::size_t start_of(std::string_view part) const {
        return static_cast<std::size_t>(part.data() - text_.data());
    }

    std::string_view text_;
    std::size_t next_ = 0;
    std::string_view later_;      ///< A key that has been seen ahead.
    bool is_logging_in_ = false;  ///< So that -p is a password.
    std::vector<std::string_view> found_;
};

}  // namespace

std::vector<std::string_view> secrets_in(std::string_view text) {
    return SecretFinder(text).run();
}

bool is_secret(std::string_view name, std::string_view value) {
    if (value.starts_with(alias_start) && value.size() == alias_start.size() + alias_digits) {
        return false;
    }
    return fits(secrecy_of(name), value) || !secrets_in(value).empty();
}

std::string masked(std::string_view text, const std::vector<std::string>& known) {
    std::vector<std::string_view> secrets = secrets_in(text);
    for (const std::string& secret : known) {
        for (std::size_t at = text.find(secret); !secret.empty() && at != std::string_view::npos;
             at = text.find(secret, at + secret.size())) {
            secrets.push_back(text.substr(at, secret.size()));
        }
    }
    std::ranges::sort(secrets, {}, [](std::string_view secret) { return secret.data(); });
    std::string shown;
    std::size_t done = 0;
    for (const std::string_view secret : secrets) {
        const auto start = static_cast<std::size_t>(secret.data() - text.data());
        if (start >= done) shown.append(text.substr(done, start - done)).append(secret_mask);
        done = std::max(done, start + secret.size());
    }
    return shown.append(text.substr(done));
}

/// Half of the hash, which is far too little to spell a key from.
std::string alias_of(std::string_view secret) {
    return fmt::format("{}{:0{}x}", alias_start, static_cast<std::uint32_t>(stable_hash(secret)),
                       alias_digits);
}

}  // namespace berth::record
