#include <algorithm>

#include <fmt/format.h>

#include "analysis/results/formats.hpp"
#include "analysis/text/csv.hpp"
#include "launcher/commands/command_line.hpp"
#include "launcher/commands/latest_run.hpp"
#include "launcher/commands/read_runs.hpp"
#include "launcher/terminal/console.hpp"

namespace berth::launcher {
namespace {

Words results_format_names() {
    Words names;
    for (const analysis::ResultsFormat& format : analysis::results_formats) {
        names.push_back(format.name);
    }
    return names;
}

Syntax results_syntax() {
    static const std::string formats = choices_help(results_format_names());
    return {"results",
            "[DIR...]",
            "Ranks the jobs of one or more runs, finished or not, by a metric, with their energy.\n"
            "With no metric it takes a study's own, or else shows the metrics that the jobs have.\n"
            "DIR is by default the last run started from this folder.",
            {{"maximize", "METRIC", "rank by that metric, highest first"},
             {"minimize", "METRIC", "rank by that metric, lowest first"},
             {"over", "NAMES",
              "give the mean, sd and n of jobs that differ only in those parameters, such as "
              "seed or seed,fold"},
             {"result", "WHICH",
              "last or best: which of a job's values counts (default: the last, or what a study "
              "took)"},
             {"show", "METRICS", "further metrics to show, between commas"},
             {"unfinished", nullptr, "count jobs that have not finished, by their values so far"},
             {"top", "N", "show only the first N rows"},
             {"format", "FORMAT", formats.c_str()},
             {"out", "FILE", "write it to a new file, whose ending may give the format"}},
            "berth results exp1 --maximize val_acc --over seed --format latex"};
}

const analysis::ResultsFormat& results_format_in(const CommandLine& line) {
    const std::string file_ending =
        std::filesystem::path(line.text("out").value_or("")).extension();
    const std::string ending =
        line.text("format").value_or(file_ending.empty() ? "" : file_ending.substr(1));
    const auto& formats = analysis::results_formats;
    if (const auto* format = std::ranges::find(formats, ending, &analysis::ResultsFormat::ending);
        format != formats.end()) {
        return *format;
    }
    const std::string name = line.one_of("format", results_format_names()).value_or("text");
    return *std::ranges::find(formats, name, &analysis::ResultsFormat::name);
}

/// They may be between commas, and the option may be given many times.
std::vector<std::string> names_in(const CommandLine& line, const std::string& option) {
    std::vector<std::string> names;
    for (const std::string& list : line.every_text(option)) {
        for (const std::string_view name : split(list, ", ")) {
            if (std::ranges::count(names, name) == 0) names.emplace_back(name);
        }
    }
    return names;
}

analysis::ResultsQuery results_query_in(const CommandLine& line) {
    if (line.every_text("maximize").size() + line.every_text("minimize").size() > 1) {
        line.reject("give one --maximize or one --minimize; --show adds further metrics");
    }
    analysis::ResultsQuery query{.taken = line.choice<analysis::ValueTaken>("result"),
                                 .over = names_in(line, "over"),
                                 .shown = names_in(line, "show"),
                                 .counts_unfinished = line.has("unfinished")};
    if (const auto metric = line.text("maximize")) query.goal = {*metric, true};
    if (const auto metric = line.text("minimize")) query.goal = {*metric, false};
    if (const auto top = line.whole_number("top", 1, INT32_MAX)) {
        query.most_rows = static_cast<std::size_t>(*top);
    }
    return query;
}

/// Freeing 100,000 jobs one by one would take a tenth of the command's time.
template <typename Value>
const Value& kept_until_exit(Value value) {
    static const Value* volatile kept = nullptr;  // so that no leak checker takes it for lost
    kept = new Value(std::move(value));
    return *kept;
}

}  // namespace

ExitStatus results_command(const Arguments& arguments) {
    const CommandLine line(results_syntax(), arguments);
    const analysis::ResultsQuery query = results_query_in(line);
    const analysis::ResultsFormat& format = results_format_in(line);
    const std::optional<std::string> out = line.text("out");
    if (out) analysis::require_new_file(*out);

    const std::vector<std::string> paths =
        line.operands().empty() ? std::vector{latest_run().string()} : line.operands();
    const auto& runs = kept_until_exit(read_runs(paths, {}, analysis::Steps::skipped));
    const auto& results = kept_until_exit(analysis::results_of(runs, query, format.most_metrics));
    if (out) {
        write_about_runs(runs, *out, format.write(results));
    } else {
        print_result(format.write(results));
    }
    if (out || !format.shows_notes) {
        for (const std::string& note : results.notes) print_warning(note);
    }
    return ExitStatus::done;
}

}  // namespace berth::launcher
