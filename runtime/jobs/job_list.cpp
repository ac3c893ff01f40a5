#include "runtime/jobs/job_list.hpp"

#include <fmt/format.h>

#include "runtime/jobs/shell_command.hpp"
#include "runtime/record/run_folder.hpp"

namespace berth {

std::string JobSpec::point() const {
    std::string text;
    for (std::size_t i = 0; i < values.size(); ++i) {
        text += fmt::format("{}{}={}", i == 0 ? "" : ",", recipe->parameters[i], values[i]);
    }
    return text;
}

std::string JobSpec::folder() const {
    if (is_numbered) return folder_name(recipe->name) + "/" + name.substr(recipe->name.size() + 1);
    return folder_name(recipe->name) + (values.empty() ? "" : "/" + folder_name(point()));
}

std::optional<std::string> JobSpec::value_of(std::string_view parameter) const {
    for (std::size_t i = 0; i < values.size(); ++i) {
        if (recipe->parameters[i] == parameter) return values[i];
    }
    return std::nullopt;
}

std::string JobSpec::command_text() const {
    const auto shown = [&](std::string_view key) {
        return value_of(key).value_or(fmt::format("{{{}}}", key));
    };
    std::string text = recipe->workload.value_or("");
    const auto append = [&](const std::string& part) { text += (text.empty() ? "" : " ") + part; };
    if (const auto* script = std::get_if<Template>(&recipe->command)) {
        append(script->fill(shown));
    } else {
        for (const Template& word : std::get<1>(recipe->command)) {
            append(shell_quote(word.fill(shown)));
        }
    }
    return text;
}

std::string JobList::folder_of(std::string_view name) const {
    const JobSpec& first = jobs[*by_name.find(name)->second.begin()];
    return first.name == name ? first.folder() : folder_name(name);
}

}  // namespace berth
