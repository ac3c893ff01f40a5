#include "launcher/input/recipe.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "runtime/base/text.hpp"

namespace berth {
namespace {

class RecipeReader {
public:
    RecipeReader(const JobTable& job, const std::vector<std::string>& parameters)
        : job_(&job), read_{{.name = job.name(), .parameters = parameters}} {}

    void read_program(std::size_t ranks) {
        const auto command = job_->find("command");
        const auto workload = job_->find("workload");
        if (!command && !workload) {
            job_->reject(job_->where(), "has nothing to run; give it a command or a workload");
        }
        if (command && workload && job_->sets("command") == job_->sets("workload")) {
            job_->reject(workload->where(), "has both a command and a workload; remove one");
        }
        if (command && !job_->sets("workload")) {
            read_command(*command, ranks);
        } else if (workload) {
            read_.recipe.workload = workload->one_of({"train", "infer", "collectives"});
            const auto args = job_->find("args");
            read_.recipe.command = args ? words_or_script(*args) : std::vector<Template>{};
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

    void read_directory(const std::filesystem::path& base) {
        const auto cwd = job_->find("cwd");
        if (!cwd) return;
        read_.recipe.cwd = text_with_placeholders(*cwd);
        // An earlier job may be what makes it.
        const bool must_exist = read_.recipe.cwd.names.empty() && !job_->find("after");
        std::error_code unreadable;
        if (const auto folder = base / read_.recipe.cwd.text;
            must_exist && !is_directory(folder, unreadable)) {
            cwd->reject(fmt::format("is {}, which is not a folder; make it, or correct the path",
                                    in_quotes(folder.string())));
        }
    }

    [[nodiscard]] ReadRecipe take() { return std::move(read_); }

private:
    void read_command(const Setting& command, std::size_t ranks) {
        if (const auto args = job_->find("args"); args && job_->sets("args")) {
            job_->reject(args->where(),
                         "has args, which are for a workload; put them in its command");
        }
        if (command.items().empty() || trim(command.items().front().word()).empty()) {
            command.reject("is empty; name a program");
        }
        read_.recipe.command = words_or_script(command);

        // Each rank would start a whole job of its own on the same devices.
        const std::string first = command.items().front().word();
        const std::string program = std::filesystem::path(split(first).front()).filename();
        if (ranks > 1 &&
            std::ranges::count(split("torchrun deepspeed mpirun mpiexec srun"), program) > 0) {
            job_->reject(
                command.where(),
                fmt::format(
                    "would run {} once for each of its {} ranks; berth starts the ranks itself, "
                    "so give the program alone, as in \"python train.py\"",
                    program, ranks));
        }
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
        Template parsed = Template::parse(setting.word());
        for (const std::string& name : parsed.names) {
            if (name.starts_with(dir_prefix)) {
                read_.folders.push_back({name.substr(dir_prefix.size()), setting.where()});
            } else if (std::ranges::count(known, name) == 0) {
                job_->reject(setting.where(),
                             fmt::format("uses {{{0}}}, which is not in its sweep (write "
                                         "{{{{{0}}}}} for plain braces); {1}",
                                         name, suggest(name, known)));
            }
        }
        return parsed;
    }

    const JobTable* job_;
    ReadRecipe read_;
};

}  // namespace

ReadRecipe read_recipe(const JobTable& job, const std::vector<std::string>& parameters,
                       std::size_t ranks, const std::filesystem::path& base) {
    RecipeReader reader(job, parameters);
    reader.read_program(ranks);
    reader.read_environment();
    reader.read_directory(base);
    return reader.take();
}

}  // namespace berth
