// Boost.Program_options, with berth's own complaints.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "launcher/commands/command.hpp"
#include "policies/core/named.hpp"
#include "policies/core/time.hpp"

namespace berth::launcher {

struct Option {
    const char* name;
    const char* value;  ///< As in "DIR"; null for an option that takes none.
    const char* help;
};

/// As in "text (the default), json or csv". An option that takes several also takes "all".
[[nodiscard]] std::string choices_help(std::span<const std::string_view> names,
                                       bool takes_several = false);

struct Syntax {
    std::string_view command;
    std::string_view operands;
    std::string_view summary;
    std::vector<Option> options;
    std::string_view example;
};

/// A fault on the command line. Every process under a launcher meets it, and only one should say
/// so.
class UsageError : public InputError {
public:
    using InputError::InputError;
};

/// Not a fault, but it ends the command in the same way.
struct HelpWanted {
    std::string text;
    Syntax syntax;  ///< Filled in when the help is that of one command.
};

enum class Format : std::uint8_t { text, json };
inline constexpr Option format_option{"format", "FORMAT", "text (the default) or json"};

class CommandLine {
public:
    /// Throws HelpWanted or UsageError, as do the functions that follow.
    CommandLine(const Syntax& syntax, const Arguments& arguments);

    [[nodiscard]] const std::string& command() const { return command_; }
    [[nodiscard]] const std::vector<std::string>& operands() const { return operands_; }
    [[nodiscard]] bool has(const std::string& option) const { return values_.contains(option); }
    [[nodiscard]] std::optional<std::string> text(const std::string& option) const;
    [[nodiscard]] std::vector<std::string> every_text(const std::string& option) const;
    [[nodiscard]] std::optional<Seconds> duration(const std::string& option, Seconds least) const;
    [[nodiscard]] std::optional<double> number(const std::string& option, double least,
                                               double most = 1e6) const;
    [[nodiscard]] std::optional<int> whole_number(const std::string& option, int least,
                                                  int most) const;
    [[nodiscard]] std::optional<std::string> one_of(const std::string& option,
                                                    const Words& choices) const;
    [[nodiscard]] Format format() const;

    /// The value of an option that must be given.
    [[nodiscard]] std::string required(const std::string& option) const;
    void require_no_operands() const;

    /// The values that the option lists between commas, or all of them for "all".
    [[nodiscard]] std::vector<std::string> some_of(const std::string& option,
                                                   const Words& choices) const;
    template <Named Enum>
    [[nodiscard]] std::vector<Enum> choices(const std::string& option) const {
        constexpr auto names = names_of(Enum{});
        std::vector<Enum> chosen;
        for (const std::string& name : some_of(option, {names.begin(), names.end()})) {
            chosen.push_back(from_name<Enum>(name).value_or(Enum{}));
        }
        return chosen;
    }

    template <Named Enum>
    [[nodiscard]] std::vector<Enum> choices_or_default(const std::string& option) const {
        return !choices<Enum>(option).empty() ? choices<Enum>(option) : std::vector{Enum{}};
    }

    template <Named Enum>
    [[nodiscard]] std::optional<Enum> choice(const std::string& option) const {
        constexpr auto names = names_of(Enum{});
        return from_name<Enum>(one_of(option, {names.begin(), names.end()}).value_or(""));
    }

    [[noreturn]] void reject(std::string_view problem) const;

private:
    [[nodiscard]] std::string checked(const std::string& option, std::string_view typed,
                                      const Words& choices) const;

    std::string command_;
    std::vector<std::string> operands_;
    std::map<std::string, std::vector<std::string>> values_;
};

}  // namespace berth::launcher
