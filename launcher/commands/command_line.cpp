#include "launcher/commands/command_line.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include <boost/program_options.hpp>
#include <fmt/format.h>

#include "base/input/quantities.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

namespace po = boost::program_options;

constexpr unsigned help_width = 100;

po::options_description describe(const Syntax& syntax) {
    po::options_description options("Options", help_width);
    for (const auto& [name, value, help] : syntax.options) {
        if (value == nullptr) {
            options.add_options()(name, help);
        } else {
            options.add_options()(name, po::value<std::string>()->value_name(value), help);
        }
    }
    options.add_options()("help,h", "show this text");
    return options;
}

std::string help_text(const Syntax& syntax) {
    std::ostringstream options;
    options << describe(syntax);
    return fmt::format("Usage: berth {} {}{}[options]\n\n{}\n\n{}\nExample:\n  {}\n",
                       syntax.command, syntax.operands, syntax.operands.empty() ? "" : " ",
                       syntax.summary, options.str(), syntax.example);
}

std::string nearest_option(const Syntax& syntax, const std::string& typed) {
    std::vector<std::string> names;
    names.reserve(syntax.options.size());
    for (const Option& option : syntax.options) names.push_back(fmt::format("--{}", option.name));
    const std::string name = typed.substr(0, typed.find('='));
    const Words known(names.begin(), names.end());
    // The nearest spelling is --cpus, which is not what it means.
    if (is_listed(name, "--gpu --gpus --ngpus --num-gpus") && is_listed("--gpus-per-rank", known)) {
        return "give --ranks N for a process on each GPU, or --gpus-per-rank N for one process "
               "with them all";
    }
    return suggest(name, known);
}

}  // namespace

CommandLine::CommandLine(const Syntax& syntax, const Arguments& arguments)
    : command_(syntax.command) {
    const po::options_description options = describe(syntax);
    // An abbreviation that works today would break when a later option shares its start.
    constexpr int style =
        po::command_line_style::default_style ^ po::command_line_style::allow_guessing;
    std::vector<po::option> given;
    try {
        given = po::command_line_parser(arguments).options(options).style(style).run().options;
    } catch (const po::unknown_option& error) {
        reject(fmt::format("there is no option {}; {}", on_one_line(error.get_option_name()),
                           nearest_option(syntax, error.get_option_name())));
    } catch (const po::error& error) {
        reject(on_one_line(error.what()));
    }
    for (const po::option& option : given) {
        const std::string value = option.value.empty() ? "" : option.value.front();
        if (option.string_key == "help") throw HelpWanted{help_text(syntax), syntax};
        if (option.position_key >= 0) {
            operands_.push_back(value);
        } else if (!option.value.empty() && (value.empty() || value.starts_with("--"))) {
            reject(fmt::format("--{} needs a value", option.string_key));
        } else {
            values_[option.string_key].push_back(value);
        }
    }
}

std::optional<std::string> CommandLine::text(const std::string& option) const {
    const auto value = values_.find(option);
    return value == values_.end() ? std::nullopt : std::optional(value->second.back());
}

std::string CommandLine::required(const std::string& option) const {
    if (!has(option)) reject(fmt::format("give --{}", option));
    return values_.at(option).back();
}

void CommandLine::require_no_operands() const {
    if (!operands_.empty()) {
        reject(fmt::format("{} follows no option", in_quotes(operands_.front())));
    }
}

std::vector<std::string> CommandLine::every_text(const std::string& option) const {
    return has(option) ? values_.at(option) : std::vector<std::string>{};
}

std::optional<Seconds> CommandLine::duration(const std::string& option, Seconds least) const {
    const auto typed = text(option);
    if (!typed) return std::nullopt;
    const auto seconds = parse_duration(*typed);
    if (!seconds || *seconds < least || *seconds > longest_time) {
        reject(
            fmt::format("--{} is {}, but must be a duration from {} to {:.0f} s, such as 90 or 6m",
                        option, in_quotes(*typed), least, longest_time));
    }
    return seconds;
}

std::optional<double> CommandLine::number(const std::string& option, double least,
                                          double most) const {
    const auto typed = text(option);
    if (!typed) return std::nullopt;
    const auto number = to_double(*typed);
    if (!number || !std::isfinite(*number) || *number < least) {
        reject(fmt::format("--{} is {}, but must be a number, {} or more", option,
                           in_quotes(*typed), least));
    }
    if (*number > most) {
        reject(fmt::format("--{} is {}, but must be {} or less", option, in_quotes(*typed), most));
    }
    return number;
}

std::optional<int> CommandLine::whole_number(const std::string& option, int least, int most) const {
    const auto typed = text(option);
    if (!typed) return std::nullopt;
    const auto number = to_integer(*typed);
    if (!number || *number < least || *number > most) {
        reject(fmt::format("--{} is {}, but must be a whole number from {} to {}", option,
                           in_quotes(*typed), least, most));
    }
    return static_cast<int>(*number);
}

std::optional<std::string> CommandLine::one_of(const std::string& option,
                                               const Words& choices) const {
    const auto typed = text(option);
    return typed ? std::optional(checked(option, *typed, choices)) : std::nullopt;
}

std::vector<std::string> CommandLine::some_of(const std::string& option,
                                              const Words& choices) const {
    std::vector<std::string> chosen;
    for (const std::string& list : every_text(option)) {
        if (list == "all") return {choices.begin(), choices.end()};
        for (const std::string_view typed : split(list, ", ")) {
            chosen.push_back(checked(option, typed, choices));
        }
    }
    return chosen;
}

std::string CommandLine::checked(const std::string& option, std::string_view typed,
                                 const Words& choices) const {
    std::string choice = lower_case(typed);
    if (std::ranges::count(choices, choice) == 0) {
        reject(fmt::format("--{} cannot be {}; {}", option, in_quotes(typed),
                           suggest(choice, choices)));
    }
    return choice;
}

Format CommandLine::format() const {
    return one_of(format_option.name, {"text", "json"}) == "json" ? Format::json : Format::text;
}

void CommandLine::reject(std::string_view problem) const {
    throw UsageError(fmt::format("{}\nSee berth {} --help.", problem, command_));
}

std::string choices_help(std::span<const std::string_view> names, bool takes_several) {
    std::string text = fmt::format("{} (the default)", names.front());
    for (std::size_t i = 1; i < names.size(); ++i) {
        text +=
            fmt::format("{}{}", i + 1 < names.size() || takes_several ? ", " : " or ", names[i]);
    }
    return takes_several ? text + ", or all" : text;
}

}  // namespace berth::launcher
