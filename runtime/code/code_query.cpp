#include "runtime/code/code_query.hpp"

#include <algorithm>

#include "runtime/code/file_kinds.hpp"
#include "runtime/jobs/shell_command.hpp"

namespace berth::runtime {
namespace {

/// Stands for a job's folder, where outputs lie and no code does.
constexpr char in_the_run = '\1';

std::string as_pattern(const Template& text) {
    return text.fill([](std::string_view name) {
        return std::string(1, name == "job_dir" || name.starts_with(dir_prefix) ? in_the_run : '*');
    });
}

void add_python_path(CodeQuery& query, std::string_view folders) {
    for (const std::string_view folder : split(folders, ":")) {
        if (!is_among(in_the_run, folder)) query.python_path.emplace(folder);
    }
}

/// `before` is the option, or whatever else stands in front of the word.
void add_word(CodeQuery& query, std::string_view word, std::string_view before) {
    if (before == "PYTHONPATH=") add_python_path(query, word);
    if (is_among(in_the_run, word) || before.ends_with('>') || word.starts_with('>')) return;
    const bool is_option = before.starts_with('-') || before.ends_with('=');
    if (is_option && speaks_of_output(before) && !speaks_of_settings(before)) return;
    const bool is_program =
        !word.starts_with('/') && is_among('/', word) && (before.empty() || word.starts_with("./"));
    const bool is_settings = (is_settings_file(word) && !speaks_of_output(word)) ||
                             (word.ends_with(".json") && is_option && speaks_of_settings(before));
    if (before == "cd") query.entered.emplace(word);
    if (before == "-m" || before == "--module") query.modules.emplace(word);
    if (is_source_file(word) || is_settings || is_program) query.files.emplace(word);
}

/// A word may be a path with spaces, an option with its value, or a script.
void add_words(CodeQuery& query, const std::vector<Template>& words) {
    std::string before;
    for (const Template& word : words) {
        const std::string text = as_pattern(word);
        if (is_among(' ', text) && is_source_file(text)) query.files.insert(text);
        for (std::string_view part : split(text, " \t\r\n;|&()<\"'`")) {
            if (const std::size_t equals = part.rfind('='); equals != std::string_view::npos) {
                before = part.substr(0, equals + 1);
                part.remove_prefix(equals + 1);
            }
            add_word(query, part, before);
            before = part;
        }
    }
}

void add_command(CodeQuery& query, const CommandTemplate& command) {
    if (const auto* script = std::get_if<Template>(&command)) {
        add_words(query, plain_words(*script).value_or(std::vector{*script}));
    } else {
        add_words(query, std::get<std::vector<Template>>(command));
    }
}

}  // namespace

CodeQuery CodeQuery::of(const JobTemplate& job) {
    CodeQuery query{.job_file = std::filesystem::path(job.where.file).filename()};
    const std::string cwd = as_pattern(job.cwd);
    query.starts_elsewhere = is_among(in_the_run, cwd);
    query.folder = query.starts_elsewhere ? job.base : job.base / cwd;
    add_command(query, job.command);
    add_command(query, job.wrapper);
    add_words(query, {job.setup});
    if (const auto path = job.env.find("PYTHONPATH"); path != job.env.end()) {
        add_python_path(query, as_pattern(path->second));
    }
    return query;
}

}  // namespace berth::runtime
