#include "runtime/jobs/job_secrets.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "record/secrets/secrets.hpp"
#include "runtime/jobs/shell_command.hpp"

namespace berth::runtime {
namespace {

/// To mask every "1" or "INFO" in a log would leave little to read, and hide nothing.
constexpr std::size_t shortest_masked_secret = 3;
constexpr std::size_t shortest_masked_setting = 6;

/// Each secret that is sought again takes a pass over the command, on the thread that dispatches.
constexpr std::size_t most_sought_again = 64;

/// One of a job's texts with its sweep's values in.
struct FilledText {
    struct Place {
        std::size_t parameter;
        std::size_t start;
    };
    std::string text;
    std::vector<Place> places;

    void append(const Template& part, const JobSpec& job) {
        const std::vector<std::string>& parameters = job.job_template->parameters;
        auto name = part.names.begin();
        for (const char letter : part.text) {
            if (letter != Template::mark) {
                text += letter;
                continue;
            }
            const auto parameter =
                static_cast<std::size_t>(std::ranges::find(parameters, *name) - parameters.begin());
            if (parameter < job.values.size()) {
                places.push_back({parameter, text.size()});
                text += job.values[parameter];
            } else {
                text += fmt::format("{{{}}}", *name);
            }
            ++name;
        }
    }
};

FilledText filled_command(const CommandTemplate& command, const JobSpec& job) {
    FilledText filled;
    if (const auto* script = std::get_if<Template>(&command)) {
        filled.append(*script, job);
        return filled;
    }
    for (const Template& word : std::get<1>(command)) {
        const char* quote = word.text.find_first_of(" ;|&<>)`\"$") == std::string::npos ? "" : "'";
        filled.text += quote;
        filled.append(word, job);
        filled.text.append(quote).append(" ");
    }
    return filled;
}

std::vector<FilledText> commands_of(const JobSpec& job) {
    std::vector<FilledText> texts(3);
    texts[0] = filled_command(job.job_template->command, job);
    texts[1] = filled_command(job.job_template->wrapper, job);
    texts[2].append(job.job_template->setup, job);
    return texts;
}

/// A trial's number was chosen by the search, which must be able to read it back.
bool may_be_secret(const JobSpec& job, std::size_t parameter) {
    const std::string& value = job.values[parameter];
    return !value.empty() && !(job.is_numbered && to_double(value));
}

std::vector<bool> secret_parameters(const JobSpec& job) {
    std::vector<bool> are_secret(job.values.size());
    if (job.values.empty()) return are_secret;
    const auto note = [&](const FilledText& filled, std::string_view secret) {
        const auto start = static_cast<std::size_t>(secret.data() - filled.text.data());
        auto place =
            std::ranges::partition_point(filled.places, [&](const FilledText::Place& each) {
                return each.start + job.values[each.parameter].size() <= start;
            });
        for (; place != filled.places.end() && place->start < start + secret.size(); ++place) {
            are_secret[place->parameter] = true;
        }
    };
    for (const FilledText& filled : commands_of(job)) {
        if (filled.places.empty()) continue;
        for (const std::string_view secret : record::secrets_in(filled.text)) note(filled, secret);
    }
    for (const auto& [name, value] : job.job_template->env) {
        if (value.names.empty()) continue;
        FilledText filled;
        filled.append(value, job);
        const std::vector<std::string_view> inside = record::secrets_in(filled.text);
        for (const std::string_view secret : inside) note(filled, secret);
        if (inside.empty() && record::is_secret(name, filled.text)) note(filled, filled.text);
    }
    for (std::size_t i = 0; i < job.values.size(); ++i) {
        are_secret[i] =
            may_be_secret(job, i) &&
            (are_secret[i] || job.job_template->inherited_secrets.contains(job.values[i]) ||
             record::is_secret(job.job_template->parameters[i], job.values[i]));
    }
    return are_secret;
}

/// Adds the value line by line and as it would be stored, since a log's tail may hold only some of
/// its lines.
void add_known(std::vector<std::string>& known, std::string_view value, std::size_t shortest) {
    for (const std::string_view line : split(value, {"\r\n\0", 3})) {
        if (trim(line).size() >= shortest) known.push_back(printable(trim(line)));
    }
}

void add_secrets_in(std::vector<std::string>& known, std::string_view text) {
    for (const std::string_view secret : record::secrets_in(text)) {
        add_known(known, secret, shortest_masked_secret);
        // Between quotes, the secret may have been taken to run on past its end.
        add_known(known, secret.substr(0, secret.find(' ')), shortest_masked_setting);
    }
}

/// The variable's value, with a mark for each placeholder whose value is not known here.
std::string value_of_variable(const Template& value, const JobSpec& job) {
    return value.fill([&](std::string_view name) {
        return job.value_of(name).value_or(std::string(1, Template::mark));
    });
}

}  // namespace

std::vector<std::string> public_values(const JobSpec& job) {
    const std::vector<bool> are_secret = secret_parameters(job);
    std::vector<std::string> values = job.values;
    for (std::size_t i = 0; i < values.size(); ++i) {
        if (are_secret[i]) values[i] = record::alias_of(values[i]);
    }
    return values;
}

std::string point_with(const JobSpec& job, const std::vector<std::string>& values) {
    std::string text;
    for (std::size_t i = 0; i < values.size(); ++i) {
        text.append(i == 0 ? "" : ",")
            .append(job.job_template->parameters[i])
            .append("=")
            .append(values[i]);
    }
    return text;
}

std::string unmasked_name(const JobSpec& job) {
    return job.job_template->name + "-" + on_one_line(point_with(job, job.values));
}

std::string masked_command(const JobSpec& job) {
    const JobTemplate& job_template = *job.job_template;
    const std::vector<bool> are_secret = secret_parameters(job);
    const auto shown = [&](std::string_view key) {
        const auto place = static_cast<std::size_t>(
            std::ranges::find(job_template.parameters, key) - job_template.parameters.begin());
        if (key.starts_with(dir_prefix)) {
            return fmt::format("{{{}{}}}", dir_prefix,
                               job.owner_of_folder(key.substr(dir_prefix.size())));
        }
        if (place >= job.values.size()) return fmt::format("{{{}}}", key);
        return are_secret[place] ? std::string(record::secret_mask) : job.values[place];
    };
    std::string text = job_template.workload.value_or("");
    const auto append = [&](const std::string& part) { text += (text.empty() ? "" : " ") + part; };
    if (const auto* script = std::get_if<Template>(&job_template.command)) {
        append(script->fill(shown));
    } else {
        for (const Template& word : std::get<1>(job_template.command)) {
            append(shell_quote(word.fill(shown)));
        }
    }
    // A secret that is named once may stand unnamed elsewhere.
    std::vector<std::string> known;
    const std::vector<std::string_view> named = record::secrets_in(text);
    for (const std::string_view secret : named) add_known(known, secret, shortest_masked_setting);
    for (const auto& [name, value] : job_template.env) {
        const std::string filled = value_of_variable(value, job);
        if (record::is_secret(name, filled)) add_known(known, filled, shortest_masked_setting);
    }
    known.resize(std::min(known.size(), most_sought_again));
    return named.empty() && known.empty() ? text : record::masked(text, known);
}

bool has_secrets(const JobSpec& job) {
    const auto is_secret_variable = [&](const auto& variable) {
        return !variable.first.starts_with("BERTH_") &&
               record::is_secret(variable.first, value_of_variable(variable.second, job));
    };
    return std::ranges::any_of(job.job_template->env, is_secret_variable) ||
           public_values(job) != job.values ||
           std::ranges::any_of(commands_of(job), [](const FilledText& filled) {
               return !record::secrets_in(filled.text).empty();
           });
}

std::string masked_output(const JobSpec& job, std::string_view output) {
    if (output.empty()) return "";
    std::vector<std::string> known;
    for (const FilledText& filled : commands_of(job)) add_secrets_in(known, filled.text);
    const std::vector<bool> are_secret = secret_parameters(job);
    for (std::size_t i = 0; i < are_secret.size(); ++i) {
        if (are_secret[i]) add_known(known, job.values[i], shortest_masked_secret);
    }
    for (const auto& [name, value] : job.job_template->env) {
        const std::string filled = value_of_variable(value, job);
        add_known(
            known, filled,
            record::is_secret(name, filled) ? shortest_masked_secret : shortest_masked_setting);
        add_secrets_in(known, filled);
    }
    for (const auto& [name, value] : current_environment()) {
        if (record::is_secret(name, value)) add_known(known, value, shortest_masked_setting);
        add_secrets_in(known, value);
    }

    std::size_t cut = 0;
    for (const std::string& secret : known) {
        for (std::size_t length = std::min(secret.size(), output.size());
             length >= shortest_masked_setting && length > cut; --length) {
            if (secret.ends_with(output.substr(0, length))) cut = length;
        }
    }
    known.emplace_back(output.substr(0, cut));
    return record::masked(output, known);
}

}  // namespace berth::runtime
