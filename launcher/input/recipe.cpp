#include "launcher/input/recipe.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "launcher/input/launch_keys.hpp"
#include "runtime/base/text.hpp"
#include "runtime/jobs/contract.hpp"

namespace berth {
namespace {

class RecipeReader {
public:
    RecipeReader(const JobTable& job, const std::vector<std::string>& parameters,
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
            read_.recipe.workload = workload->one_of({"train", "infer", "collectives"});
            const auto args = job_->find("args");
            read_.recipe.command = args ? words_or_script(*args) : std::vector<Template>{};
        }
    }

    void take_command(const std::vector<std::string>& words) {
        auto& command = read_.recipe.command.emplace<std::vector<Template>>();
        for (const std::string& word : words) command.push_back({word});
    }

    void read_setup_and_wrapper() {
        if (const auto wrapper = job_->find("wrapper")) {
            read_.recipe.wrapper = words_or_script(*wrapper);
        }
        const auto lines = job_->find("setup");
        if (!lines) return;
        Template& setup = read_.recipe.setup;
        for (const Setting& item : lines->items()) {
            const Template line = text_with_placeholders(item);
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
                read_.recipe.env[name] = text_with_placeholders(variable);
            }
        }
    }

    void read_directory() {
        const auto cwd = job_->find("cwd");
        if (!cwd) return;
        read_.recipe.cwd = text_with_placeholders(*cwd);
        // An earlier job may be what makes it.
        const bool must_exist = read_.recipe.cwd.names.empty() && !job_->find("after");
        std::error_code unreadable;
        if (const auto folder = read_.recipe.base / read_.recipe.cwd.text;
            must_exist && !is_directory(folder, unreadable)) {
            cwd->reject(fmt::format("is {}, which is not a folder; make it, or correct the path",
                                    in_quotes(folder.string())));
        }
    }

    [[nodiscard]] ReadRecipe take() { return std::move(read_); }

private:
    void read_command(const Setting& command) {
        if (const auto args = job_->find("args"); args && job_->sets("args")) {
            job_->reject(args->where(),
                         "has args, which are for a workload; put them in its command");
        }
        if (command.items().empty() || trim(command.items().front().word()).empty()) {
            command.reject("is empty; name a program");
        }
        read_.recipe.command = words_or_script(command);
    }

    /// A variant's, which one of the built-in replicas serves.
    void read_model(const Setting& model) {
        Template path = text_with_placeholders(model);
        if (!path.text.starts_with(Template::mark)) path.text = read_.recipe.base / path.text;
        std::error_code unreadable;
        if (path.names.empty() && !job_->find("after") &&
            !std::filesystem::exists(path.text, unreadable)) {
            model.reject(
                fmt::format("is {}, which does not exist; correct the path", in_quotes(path.text)));
        }
        std::vector<Template> words{{"--model"}, std::move(path),
                                    {"--host"},  Template::parse("{host}"),
                                    {"--port"},  Template::parse("{port}")};
        if (model.key() == "onnx") {
            words.insert(words.begin(), {beside_berth(onnx_replica_program)});
        } else {
            read_.recipe.workload = "replica";
        }
        read_.recipe.command = std::move(words);
    }

    CommandTemplate words_or_script(const Setting& setting) {
        if (!setting.is_list()) return text_with_placeholders(setting);
        std::vector<Template> words;
        for (const Setting& item : setting.items()) words.push_back(text_with_placeholders(item));
        return words;
    }

    Template text_with_placeholders(const Setting& setting) {
        Words known(read_.recipe.parameters.begin(), read_.recipe.parameters.end());
        known.insert(known.end(), standard_placeholders.begin(), standard_placeholders.end());
        Template parsed = Template::parse(setting.as_typed());
        for (const std::string& name : parsed.names) {
            if (name.starts_with(dir_prefix)) {
                read_.folders.push_back({name.substr(dir_prefix.size()), setting.where()});
            } else if (std::ranges::count(known, name) == 0) {
                job_->reject(setting.where(),
                             fmt::format("uses {{{0}}}, which is not in {2} (write {{{{{0}}}}} for "
                                         "plain braces); {1}",
                                         name, suggest(name, known), job_->source_of_values()));
            }
        }
        return parsed;
    }

    const JobTable* job_;
    ReadRecipe read_;
};

}  // namespace

ReadRecipe read_recipe(const JobTable& job, const std::vector<std::string>& parameters,
                       const std::filesystem::path& base,
                       const std::vector<std::string>& verbatim) {
    RecipeReader reader(job, parameters, base);
    if (verbatim.empty()) {
        reader.read_program();
    } else {
        reader.take_command(verbatim);
    }
    reader.read_setup_and_wrapper();
    reader.read_environment();
    reader.read_directory();
    ReadRecipe read = reader.take();
    read_launch_keys(job, read.recipe);
    return read;
}

std::vector<std::string> placeholders_in(const JobTable& job) {
    std::vector<std::string> names;
    for (const std::string_view key : split("command args setup wrapper env cwd")) {
        for (const Setting& setting : job.find_both(key)) {
            for (const Setting& text : setting.is_table() ? setting.entries() : setting.items()) {
                if (!text.is_text()) continue;
                std::ranges::move(Template::parse(text.text()).names, std::back_inserter(names));
            }
        }
    }
    return names;
}

}  // namespace berth
