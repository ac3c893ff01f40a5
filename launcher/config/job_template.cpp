#include "launcher/config/job_template.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "launcher/config/launch_keys.hpp"
#include "runtime/jobs/contract.hpp"

namespace berth::launcher {
namespace {

/// {a.b} may be the program's own, but not where it nearly names a parameter that goes unused.
void reject_misspelt_dotted_names(const JobSection& job,
                                  const std::vector<std::string>& parameters) {
    constexpr std::size_t longest_compared = 100;
    constexpr std::size_t most_compared = 100;
    const auto is_dotted = [](std::string_view name) {
        return is_among('.', name) && name.size() <= longest_compared;
    };
    if (std::ranges::none_of(parameters, is_dotted)) return;
    std::set<std::string> unused(parameters.begin(), parameters.end());
    std::set<std::string> strays;
    for (const std::string& name : placeholders_in(job)) {
        unused.erase(name);
        if (strays.size() < most_compared && is_dotted(name) &&
            std::ranges::count(parameters, name) == 0) {
            strays.insert(name);
        }
    }
    for (const std::string& name : strays) {
        const auto meant = std::ranges::find_if(unused, [&](const std::string& parameter) {
            return is_dotted(parameter) && is_one_slip_from(name, parameter);
        });
        if (meant == unused.end()) continue;
        const auto command = job.find("command");
        job.reject(command ? command->where() : job.where(),
                   fmt::format("uses {{{}}}, which is not in {}; did you mean {{{}}}?", name,
                               job.source_of_values(), *meant));
    }
}

class JobTemplateReader {
public:
    JobTemplateReader(const JobSection& job, const std::vector<std::string>& parameters,
                      const std::filesystem::path& base)
        : job_(&job), read_{{.name = job.name(), .parameters = parameters, .base = base}} {}

    void read_program() {
        for (const char* format : {"checkpoint", "onnx"}) {
            if (const auto model = job_->find(format)) {
                read_model(*model);
                return;
            }
        }
        const auto command = job_->find("command");
        const auto workload = job_->find("workload");
        if (!command && !workload) {
            job_->reject(job_->where(), "has nothing to run; give it a command or a workload");
        }
        if (command && workload && job_->sets("command") == job_->sets("workload")) {
            job_->reject(workload->where(), "has both a command and a workload; remove one");
        }
        if (command && !job_->sets("workload")) {
            read_command(*command);
        } else if (workload) {
            read_.job_template.workload = workload->one_of({"train", "infer", "collectives"});
            const auto args = job_->find("args");
            read_.job_template.command =
                args ? words_or_script(*args) : std::vector<runtime::Template>{};
        }
    }

    void take_command(const std::vector<std::string>& words) {
        auto& command = read_.job_template.command.emplace<std::vector<runtime::Template>>();
        for (const std::string& word : words) command.push_back({word});
    }

    void read_setup_and_wrapper() {
        if (const auto wrapper = job_->find("wrapper")) {
            read_.job_template.wrapper = words_or_script(*wrapper);
        }
        const auto lines = job_->find("setup");
        if (!lines) return;
        runtime::Template& setup = read_.job_template.setup;
        for (const Setting& item : lines->items()) {
            const runtime::Template line = text_with_placeholders(item);
            setup.text += line.text + "\n";
            setup.names.insert(setup.names.end(), line.names.begin(), line.names.end());
        }
    }

    void read_environment() {
        for (const Setting& table : job_->find_both("env")) {
            for (const Setting& variable : table.entries()) {
                const std::string& name = variable.key();
                if (name.empty() || is_among('=', name) || printable(name) != name) {
                    variable.reject("cannot name a variable; use letters, digits and _");
                }
                read_.job_template.env[name] = text_with_placeholders(variable);
            }
        }
    }

    void read_metric_files() {
        const auto globs = job_->find("metric_files");
        if (!globs) return;
        for (const Setting& glob : globs->items()) {
            if (trim(glob.text()).empty()) glob.reject("has an empty path; name a file or a glob");
            read_.job_template.metric_files.push_back(text_with_placeholders(glob));
        }
    }

    void read_directory() {
        const auto cwd = job_->find("cwd");
        if (!cwd) return;
        read_.job_template.cwd = text_with_placeholders(*cwd);
        // An earlier job may be what makes it.
        const bool must_exist = read_.job_template.cwd.names.empty() && !comes_after_others(*job_);
        std::error_code unreadable;
        if (const auto folder = read_.job_template.base / read_.job_template.cwd.text;
            must_exist && !is_directory(folder, unreadable)) {
            cwd->reject(fmt::format("is {}, which is not a folder; make it, or correct the path",
                                    in_quotes(folder.string())));
        }
    }

    [[nodiscard]] ParsedTemplate take() { return std::move(read_); }

private:
    void read_command(const Setting& command) {
        if (const auto args = job_->find("args"); args && job_->sets("args")) {
            job_->reject(args->where(),
                         "has args, which are for a workload; put them in its command");
        }
        if (command.items().empty() || trim(command.items().front().word()).empty()) {
            command.reject("is empty; name a program");
        }
        if (const auto verbatim = job_->find("verbatim"); !verbatim || !verbatim->flag()) {
            read_.job_template.command = words_or_script(command);
        } else if (command.is_list()) {
            std::vector<std::string> words;
            for (const Setting& item : command.items()) words.push_back(item.as_typed());
            take_command(words);
        } else {
            read_.job_template.command = runtime::Template{command.as_typed()};
        }
    }

    /// A variant's, which one of the built-in replicas serves.
    void read_model(const Setting& model) {
        runtime::Template path = text_with_placeholders(model);
        if (!path.text.starts_with(runtime::Template::mark)) {
            path.text = read_.job_template.base / path.text;
        }
        std::error_code unreadable;
        if (path.names.empty() && !comes_after_others(*job_) &&
            !std::filesystem::exists(path.text, unreadable)) {
            model.reject(
                fmt::format("is {}, which does not exist; correct the path", in_quotes(path.text)));
        }
        std::vector<runtime::Template> words{{"--model"}, std::move(path),
                                             {"--host"},  runtime::Template::parse("{host}"),
                                             {"--port"},  runtime::Template::parse("{port}")};
        if (model.key() == "onnx") {
            words.insert(words.begin(), {runtime::beside_berth(runtime::onnx_replica_program)});
        } else {
            read_.job_template.workload = "replica";
        }
        read_.job_template.command = std::move(words);
    }

    runtime::CommandTemplate words_or_script(const Setting& setting) {
        if (!setting.is_list()) return text_with_placeholders(setting);
        std::vector<runtime::Template> words;
        for (const Setting& item : setting.items()) words.push_back(text_with_placeholders(item));
        return words;
    }

    runtime::Template text_with_placeholders(const Setting& setting) {
        Words known(read_.job_template.parameters.begin(), read_.job_template.parameters.end());
        known.insert(known.end(), runtime::standard_placeholders.begin(),
                     runtime::standard_placeholders.end());
        runtime::Template parsed =
            runtime::Template::parse(setting.as_typed(), read_.job_template.parameters);
        for (const std::string& name : parsed.names) {
            if (name.starts_with(runtime::dir_prefix)) {
                read_.references.push_back({name.substr(runtime::dir_prefix.size()),
                                            setting.where(), runtime::Relation::folder});
            } else if (std::ranges::count(known, name) == 0) {
                job_->reject(setting.where(),
                             fmt::format("uses {{{0}}}, which is not in {2} (write {{{{{0}}}}} for "
                                         "plain braces); {1}",
                                         name, suggest(name, known), job_->source_of_values()));
            }
        }
        return parsed;
    }

    const JobSection* job_;
    ParsedTemplate read_;
};

}  // namespace

ParsedTemplate read_job_template(const JobSection& job, const std::vector<std::string>& parameters,
                                 const std::filesystem::path& base,
                                 const std::vector<std::string>& verbatim) {
    JobTemplateReader reader(job, parameters, base);
    if (verbatim.empty()) {
        reader.read_program();
    } else {
        reader.take_command(verbatim);
    }
    reader.read_setup_and_wrapper();
    reader.read_environment();
    reader.read_directory();
    reader.read_metric_files();
    reject_misspelt_dotted_names(job, parameters);
    ParsedTemplate read = reader.take();
    read_launch_keys(job, read.job_template);
    return read;
}

std::vector<std::string> placeholders_in(const JobSection& job) {
    std::vector<std::string> names;
    for (const std::string_view key :
         split("command args setup wrapper env cwd metric_files after after_any")) {
        for (const Setting& setting : job.find_both(key)) {
            for (const Setting& text : setting.is_table() ? setting.entries() : setting.items()) {
                if (!text.is_text()) continue;
                std::ranges::move(runtime::names_in_braces(text.text()), std::back_inserter(names));
            }
        }
    }
    return names;
}

}  // namespace berth::launcher
