#include "runtime/reading/printed_values.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "runtime/reading/literal.hpp"

namespace berth::runtime {
namespace {

constexpr bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

constexpr bool continues_character(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80;
}

/// In UTF-8, the first byte tells letters from the signs, boxes and arrows that scripts draw with.
constexpr bool starts_word(char letter) {
    const auto byte = static_cast<unsigned char>(letter);
    const unsigned lower = byte | 0x20U;
    return (lower >= 'a' && lower <= 'z') || letter == '_' ||
           (byte >= 0xC3 && byte <= 0xED && byte != 0xE2);
}

constexpr bool is_in_word(char letter) {
    return starts_word(letter) || continues_character(letter) || is_digit(letter) ||
           is_among(letter, "./@^-");
}

std::string_view word_at(std::string_view text) {
    return {text.begin(), std::ranges::find_if_not(text, is_in_word)};
}

std::string_view after_spaces(std::string_view text) {
    return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

bool names_held_out_data(std::string_view word) {
    static const Words splits = split("val valid validation dev test testing eval evaluation");
    return is_listed(lower_case(word), splits);
}

/// A word such as "val" tells one loss from another.
bool names_split(std::string_view word) {
    const std::string lower = lower_case(word);
    return lower == "train" || lower == "training" || names_held_out_data(word);
}

/// A word that is part of a sentence or of a logger's heading, and not of a name.
bool is_filler(std::string_view word) {
    static const Words fillers =
        split("a an the is was with and at of for from to in on by after since info debug");
    return is_listed(lower_case(word), fillers);
}

/// Whether `word`, before `rest`, makes the line a warning or an error. "test error: 0.1" is none.
bool starts_diagnostic(std::string_view word, std::string_view rest) {
    static const Words alarms = split("warn traceback fatal critical deprecated");
    const std::string lower = lower_case(word);
    if (lower.ends_with("warning") || is_listed(lower, alarms) || word == "NCCL") return true;
    // As in "W1231 15:30:05", of PyTorch and TensorFlow.
    if (word.size() == 5 && is_among(word[0], "WE") &&
        std::ranges::all_of(word.substr(1), is_digit) && rest.size() > 3 && rest[3] == ':') {
        return true;
    }
    if (word == "File") return rest.starts_with(" \"");
    if (lower != "error" && !word.ends_with("Error") && !word.ends_with("Exception")) return false;
    std::string_view value = after_spaces(rest.substr(std::min<std::size_t>(1, rest.size())));
    const std::optional<double> number = take_number(value);
    return !number || (*number > 1 && *number == std::floor(*number));
}

/// As `take_number`, but "1,234.5" is one number.
std::optional<double> take_grouped_number(std::string_view& text) {
    static const RE2 grouped(R"((-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?)\b)", RE2::Latin1);
    constexpr std::size_t latest_comma = 4;
    constexpr std::size_t longest = 40;
    re2::StringPiece start(text.data(), std::min(text.size(), longest));
    std::string digits;
    if (!is_among(',', text.substr(0, latest_comma + 1)) ||
        !RE2::Consume(&start, grouped, &digits)) {
        return take_number(text);
    }
    text.remove_prefix(digits.size());
    std::erase(digits, ',');
    return to_double(digits);
}

/// As in "| ep_rew_mean | 21.3 |", of Stable-Baselines3, and the table that ends Lightning's test.
bool read_table_row(std::string_view line, Values& reading) {
    static const RE2 row(R"( *(?:\||│) *([a-zA-Z_][\w./@-]*) *(?:\||│) *(\S+) *(?:\||│) *)");
    std::string name;
    std::string cell;
    const std::string_view text = trim(line);
    if (!(text.starts_with('|') || text.starts_with("│")) ||
        !RE2::FullMatch({text.data(), text.size()}, row, &name, &cell)) {
        return false;
    }
    if (const std::optional<double> value = to_double(cell)) reading.add(name, *value);
    return true;
}

class PrintedLine {
public:
    PrintedLine(std::string_view line, Values& reading) : rest_(line), reading_(&reading) {}

    bool read() {
        while (!rest_.empty()) {
            const char letter = rest_.front();
            if (starts_word(letter)) {
                const std::string_view word = word_at(rest_);
                rest_.remove_prefix(word.size());
                if (starts_diagnostic(word, rest_)) return false;
                read_after(word);
            } else if (letter == '{') {
                read_dict();
            } else if (is_among(letter, " \t\"'") || continues_character(letter)) {
                rest_.remove_prefix(1);
            } else {
                skip_other();
            }
        }
        return true;
    }

private:
    static constexpr std::size_t longest_phrase = 3;

    enum class Separator : std::uint8_t { equals, colon, tight_colon, space };

    struct Value {
        double number = 0;
        bool is_whole = false;  ///< As it was typed.
    };

    void read_dict() {
        phrase_.clear();
        std::string_view after = rest_;
        // A second try could go over the same text again.
        const auto dict = has_broken_dict_ ? std::nullopt : take_literal(after);
        has_broken_dict_ = !dict;
        rest_ = dict ? after : rest_.substr(1);
        if (dict) dict->add_numbers_to(*reading_);
    }

    /// A path or an option may have "lr=0.1" in it.
    void skip_other() {
        phrase_.clear();
        const bool is_path = rest_.starts_with('/') || rest_.starts_with("./") ||
                             rest_.starts_with("../") || rest_.starts_with("--");
        const std::size_t length =
            is_path ? rest_.find_first_of(" \t") : std::max<std::size_t>(word_at(rest_).size(), 1);
        rest_.remove_prefix(std::min(length, rest_.size()));
    }

    /// The arguments in "Linear(in_features=784)" are settings.
    void skip_call() {
        phrase_.clear();
        for (int open = 0; !rest_.empty();) {
            const char letter = rest_.front();
            rest_.remove_prefix(1);
            open += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
            if (open == 0) return;
        }
    }

    void read_after(std::string_view word) {
        if (rest_.starts_with('(')) {
            skip_call();
            return;
        }
        // After "Val:" or "[test]", a loss is not the training's. That one has no prefix, as in
        // Keras.
        const bool is_heading = names_split(word) && !is_inside_sentence();
        if (is_heading) split_ = names_held_out_data(word) ? word : "";
        const bool is_quoted = rest_.starts_with('"') || rest_.starts_with('\'');
        std::string_view after = after_spaces(rest_.substr(is_quoted ? 1 : 0));
        Separator separator = Separator::space;
        if (after.starts_with('=') || after.starts_with(':')) {
            const bool is_tight = after.size() > 1 && !is_among(after[1], " \t");
            separator = is_tight ? Separator::tight_colon : Separator::colon;
            if (after.starts_with('=')) separator = Separator::equals;
            after = after_spaces(after.substr(1));
        }
        const bool is_counter = names_epoch(word) || names_step(word);
        if (is_counter && after.starts_with('[')) after = after_spaces(after.substr(1));

        const std::optional<Value> value = take_value(word, after, is_counter);
        if (value && !(is_heading && value->is_whole) &&
            is_believable(word, separator, *value, after)) {
            add(word, separator, value->number);
            rest_ = after;
            phrase_.clear();
        } else if (separator == Separator::space) {
            if (phrase_.size() > longest_phrase) phrase_.erase(phrase_.begin());
            phrase_.push_back(word);
        } else {
            phrase_.clear();
        }
    }

    /// Nothing for a date, a time, an address, a version or an amount with a unit that may vary.
    std::optional<Value> take_value(std::string_view word, std::string_view& text,
                                    bool is_counter) {
        const std::string_view start = text;
        if (!text.empty() && starts_word(text.front()) &&
            text.substr(word_at(text).size()).starts_with('(')) {
            return take_tensor(text);
        }
        std::optional<double> number = take_grouped_number(text);
        if (!number) return std::nullopt;
        const bool is_whole =
            start.substr(0, start.size() - text.size()).find_first_not_of("0123456789,") ==
            std::string_view::npos;
        if (text.starts_with('/')) {
            text.remove_prefix(1);
            const std::optional<double> total = take_number(text);
            if (!total || (!is_counter && !record::is_named_like_a_result(word))) {
                return std::nullopt;
            }
            if (!is_counter && !is_whole) return std::nullopt;
            if (!is_counter) *number /= *total;  // as in "Accuracy: 98/100"
        } else if (text.starts_with('s') || text.starts_with('%')) {
            text.remove_prefix(1);
        }
        const bool goes_on = text.size() > 1 && !is_among(text[1], " \t");
        const bool is_end = text.empty() || is_among(text.front(), " \t;|)]}'\"") ||
                            (is_among(text.front(), ".:!") && !goes_on) ||
                            (text.front() == ',' && !(goes_on && is_digit(text[1]))) ||
                            text.starts_with("±") || text.starts_with("│");
        return is_end ? std::optional(Value{*number, is_whole}) : std::nullopt;
    }

    std::optional<Value> take_tensor(std::string_view& text) {
        const auto literal = has_broken_dict_ ? std::nullopt : take_literal(text);
        has_broken_dict_ = !literal;
        if (!literal || literal->kind != Literal::Kind::number) return std::nullopt;
        return Value{literal->number};
    }

    /// The less a line looks like a name with its value, the more the name must speak for it.
    [[nodiscard]] bool is_believable(std::string_view word, Separator separator, Value value,
                                     std::string_view after) const {
        if (names_epoch(word) || names_step(word)) {
            // "the best was at epoch 2" says nothing of where the script is.
            return separator != Separator::space || !is_inside_sentence();
        }
        static const Words scales = split("k m b g kb mb gb tb kib mib gib ms us");
        if (is_listed(lower_case(word_at(after_spaces(after))), scales) && is_prose(after)) {
            return false;
        }
        const bool is_result = record::is_named_like_a_result(word) || lower_case(word) == "lr";
        switch (separator) {
            case Separator::equals: return true;
            case Separator::colon:
                return is_result || !value.is_whole || !(is_prose(after) || ends_sentence(word));
            case Separator::tight_colon: return is_result && !is_among('.', word);
            case Separator::space: return is_result && !value.is_whole;
        }
        return false;
    }

    [[nodiscard]] bool is_inside_sentence() const {
        return !phrase_.empty() && is_filler(phrase_.back()) &&
               lower_case(phrase_.back()) != "info";
    }

    /// As in "Modules in eval mode: 0".
    [[nodiscard]] bool ends_sentence(std::string_view word) const {
        return phrase_.size() > 1 && !is_among('_', word) &&
               std::ranges::any_of(phrase_, is_filler);
    }

    /// Whether words follow that are not the next value's name, as in "Found: 3 files".
    [[nodiscard]] static bool is_prose(std::string_view text) {
        for (std::size_t words = 0; words < longest_phrase; ++words) {
            text = after_spaces(text);
            if (text.empty() || !starts_word(text.front())) return words > 0;
            text.remove_prefix(word_at(text).size());
            if (text.starts_with(':') || text.starts_with('=')) return false;
        }
        return true;
    }

    /// How many of the words before a name's last belong to it.
    [[nodiscard]] std::size_t qualifiers_of(std::string_view word, Separator separator) const {
        if (phrase_.empty()) return 0;
        const std::string_view last = phrase_.back();
        if (names_epoch(word) || names_step(word)) return lower_case(last) == "best" ? 1 : 0;
        const auto is_plain = [](std::string_view part) {
            return !is_filler(part) && part.find_first_of("./") == std::string_view::npos;
        };
        const bool is_heading = separator == Separator::colon && phrase_.size() < longest_phrase &&
                                std::ranges::all_of(phrase_, is_plain);
        if (is_heading) return phrase_.size();
        const bool is_repeated = std::ranges::any_of(
            reading_->metrics, [&](const Metric& metric) { return metric.name == word; });
        return names_split(last) || lower_case(last) == "best" || (is_repeated && is_plain(last))
                   ? 1
                   : 0;
    }

    void add(std::string_view word, Separator separator, double number) {
        Words parts(phrase_.end() - static_cast<std::ptrdiff_t>(qualifiers_of(word, separator)),
                    phrase_.end());
        // In "Train Loss: 0.4 Acc: 0.9", the accuracy is the training's too.
        if (!parts.empty() && names_split(parts.front())) split_ = parts.front();
        const std::string_view first =
            parts.empty() ? word.substr(0, word.find_first_of("_/.-")) : parts.front();
        if (!split_.empty() && !names_split(first) && lower_case(first) != "best" &&
            record::is_named_like_a_result(word)) {
            parts.insert(parts.begin(), split_);
        }
        std::string name;
        for (const std::string_view part : parts) (name += part) += '_';
        name += word;
        reading_->add(parts.empty() ? name : lower_case(name), number);
    }

    std::string_view rest_;
    Values* reading_;
    Words phrase_;  ///< The last words, since a value or a mark of punctuation.
    std::string_view split_;
    bool has_broken_dict_ = false;
};

}  // namespace

bool read_printed_values(std::string_view line, Values& reading) {
    return read_table_row(line, reading) || PrintedLine(line, reading).read();
}

}  // namespace berth::runtime
