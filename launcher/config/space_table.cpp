#include "launcher/config/space_table.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/text.hpp"
#include "launcher/config/parameter_values.hpp"
#include "runtime/engine/tuning/trial_values.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_parameters = 100;
constexpr std::size_t most_choices = 200;
constexpr double largest_end = 1e15;

Parameter read_choices(const std::string& name, const Setting& list) {
    std::vector<std::string> choices;
    if (list.items().size() < 2 || list.items().size() > most_choices) {
        list.where().reject(fmt::format("{} must have from 2 to {} choices", name, most_choices));
    }
    for (const Setting& item : list.items()) {
        std::string choice = parameter_text(item);
        if (std::ranges::count(choices, choice) > 0) {
            item.where().reject(
                fmt::format("{} has the choice {} twice; remove one", name, in_quotes(choice)));
        }
        choices.push_back(std::move(choice));
    }
    return Parameter::among(name, std::move(choices));
}

Parameter read_range(const std::string& name, const Setting& range) {
    const auto reject = [&](std::string_view problem) {
        range.where().reject(fmt::format("{} {}", name, problem));
    };
    const std::vector<Setting> ends = range.items();
    if (ends.size() != 2) {
        reject(fmt::format("needs a range of two numbers, as in {} = [1, 8]", range.key()));
    }
    const double any = std::numeric_limits<double>::lowest();
    const Parameter parameter{name, ends[0].number(any), ends[1].number(any),
                              range.key().starts_with("log"), range.key().ends_with("int")};
    if (parameter.low == parameter.high) {
        reject("has an empty range; widen it, or write the value in the command");
    }
    if (parameter.low > parameter.high) reject("has a reversed range; put its lower end first");
    if (parameter.is_logarithmic && parameter.low <= 0) {
        reject("has a log range that reaches zero or below; start it above 0, or make it uniform");
    }
    if (std::max(-parameter.low, parameter.high) > largest_end) {
        reject("has an end beyond 1e15; narrow its range");
    }
    if (parameter.is_whole && (parameter.low != std::floor(parameter.low) ||
                               parameter.high != std::floor(parameter.high))) {
        reject("is a whole number, so its range needs whole ends");
    }
    return parameter;
}

Parameter::Condition read_condition(const Setting& when, const Space& earlier) {
    const std::vector<Setting> parents =
        when.is_table() ? dotted_entries(when, &Setting::is_table) : std::vector<Setting>{};
    if (parents.size() != 1) {
        when.reject("must name one parameter and its values, as in { optimizer = [\"sgd\"] }");
    }
    const Setting& values = parents.front();
    const auto parent = std::ranges::find(earlier.parameters, values.key(), &Parameter::name);
    if (parent == earlier.parameters.end() || !parent->is_whole) {
        values.reject("must be a choice or an int that stands higher up in [space]");
    }
    Parameter::Condition condition{static_cast<std::size_t>(parent - earlier.parameters.begin())};
    for (const Setting& item : values.items()) {
        const std::optional<double> value = runtime::value_in(*parent, parameter_text(item));
        if (!value) {
            values.reject(fmt::format("is never {}; name one of its values",
                                      in_quotes(parameter_text(item))));
        }
        condition.values.push_back(*value);
    }
    if (condition.values.empty()) values.reject("has no values here; name at least one");
    return condition;
}

Parameter read_parameter(const Setting& table, const Space& earlier) {
    const std::string& name = table.key();
    if (std::ranges::count(runtime::standard_placeholders, name) > 0) {
        table.reject("is one of berth's own placeholders; rename it");
    }
    if (!table.is_table()) {
        table.reject(R"(needs a kind, as in { uniform = [0, 1] } or { choice = ["a", "b"] })");
    }
    table.allow_only({"log", "uniform", "int", "log_int", "choice", "when"}, name);
    std::vector<Setting> kinds = table.entries();
    std::erase_if(kinds, [](const Setting& entry) { return entry.key() == "when"; });
    if (kinds.size() != 1) {
        table.reject("needs exactly one of log, uniform, int, log_int and choice");
    }
    Parameter parameter =
        kinds[0].key() == "choice" ? read_choices(name, kinds[0]) : read_range(name, kinds[0]);
    if (const auto when = table.find("when")) parameter.condition = read_condition(*when, earlier);
    return parameter;
}

}  // namespace

std::vector<Setting> parameters_of_space(const Setting& table) {
    return dotted_entries(table, [](const Setting& entry) {
        return !entry.find("when") && std::ranges::all_of(entry.entries(), &Setting::is_table);
    });
}

Space read_space(const Setting& table) {
    const std::vector<Setting> entries = parameters_of_space(table);
    if (entries.empty() || entries.size() > most_parameters) {
        table.reject(
            fmt::format("must have from 1 to {} parameters, such as lr = {{ log = [1e-5, 1e-1] }}",
                        most_parameters));
    }
    Space space;
    for (const Setting& entry : entries) {
        if (std::ranges::count(space.parameters, entry.key(), &Parameter::name) > 0) {
            entry.reject("is in [space] twice; remove one");
        }
        space.parameters.push_back(read_parameter(entry, space));
    }
    return space;
}

}  // namespace berth::launcher
