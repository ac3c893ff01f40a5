#include "launcher/commands/serving_options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "launcher/commands/shared_options.hpp"
#include "record/folder/run_folder.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_types = 16;
constexpr long long most_of_a_type = 10'000;

}  // namespace

std::vector<Option> with_serving_options(std::vector<Option> options) {
    options.insert(
        options.end(),
        {{"latency", "FILE", "call times: model, instance, batch, and samples_ms or mean_ms"},
         {"batches", "FILE", "request sizes: batch and probability (default: one item each)"},
         {"suite", "NAME", "the rows to read, if that table has a column of that name"},
         {"qos-ms", "Q", "the latency target, in milliseconds"},
         {"on-time", "SHARE", "of all requests, that must meet it (default 0.99)"},
         {"arrivals", "HOW",
          "poisson (the default), or smooth as in Ribbon's and Kairos's programs"},
         {"whole-requests", nullptr,
          "the model's rows depend on each other, so none is merged or split"},
         {"requests", "N", "in each of a trial's three runs (default 30000, or 4000 for carbon)"},
         seed_option,
         format_option});
    return options;
}

std::filesystem::path table_path(const CommandLine& line, const std::string& option,
                                 const std::filesystem::path& in_a_run) {
    if (line.operands().size() > 1) line.reject("name one service's folder at most");
    if (line.has(option) || line.operands().empty()) return line.required(option);
    return line.operands().front() / in_a_run;
}

LatencyTable latencies_in(const CommandLine& line) {
    return LatencyTable(table_path(line, "latency", record::RunFolder{}.latency_table()));
}

LoadTest load_test_in(const CommandLine& line, const LatencyTable& table) {
    std::ignore = line.required("qos-ms");
    LoadTest test{.rules = {.latency_target = line.number("qos-ms", 0.01, 3.6e6).value_or(0) / 1000,
                            .has_independent_items =
                                table.has_independent_rows() && !line.has("whole-requests")},
                  .sizes = SizeMix({{1, 1}}),
                  .arrivals = line.choice<ArrivalModel>("arrivals").value_or(ArrivalModel::poisson),
                  .first_seed = policy_in(line).seed};
    test.rules.on_time_target =
        line.number("on-time", 0.5, 0.9999).value_or(test.rules.on_time_target);
    if (const auto count = line.whole_number("requests", 100, 10'000'000)) {
        test.requests = static_cast<std::size_t>(*count);
    }
    if (line.has("batches") || !line.operands().empty()) {
        test.sizes = read_batches(table_path(line, "batches", record::RunFolder{}.batch_table()),
                                  line.text("suite"));
    }
    return test;
}

std::vector<InstanceType> types_in(const CommandLine& line, const LatencyTable& table) {
    const Words models = table.models();
    if (!line.has(model_option.name) && models.size() > 1) {
        line.reject(fmt::format("give --model; {}", suggest("", models)));
    }
    const std::string model = line.text(model_option.name).value_or(std::string(models.front()));
    const std::string listed = line.text(types_option.name).value_or("");
    const Words names = listed.empty() ? table.instances_of(model) : split(listed, ",");
    if (names.empty() || names.size() > most_types) {
        line.reject(fmt::format("give --types from 1 to {} instance types", most_types));
    }
    std::vector<InstanceType> types;
    for (const std::string_view name : names) {
        if (std::ranges::count(names, name) > 1) {
            line.reject(fmt::format("--types has {} twice", in_quotes(name)));
        }
        types.push_back({.name = std::string(trim(name)), .model = table.at(model, trim(name))});
    }
    return types;
}

Counts counts_in(const CommandLine& line, const std::string& option,
                 const std::vector<InstanceType>& types) {
    const std::string text = line.required(option);
    Counts counts;
    bool are_sound = true;
    for (const std::string_view word : split(text, ", ")) {
        const long long count = to_integer(word).value_or(-1);
        are_sound &= count >= 0 && count <= most_of_a_type;
        counts.push_back(static_cast<std::size_t>(count));
    }
    if (!are_sound || counts.size() != types.size() || std::ranges::max(counts) == 0) {
        std::vector<std::string> names;
        std::ranges::transform(types, std::back_inserter(names), &InstanceType::name);
        line.reject(fmt::format(
            "--{} is {}, but must have a count from 0 to {}, not all 0, for each of {}", option,
            in_quotes(text), most_of_a_type, on_one_line(fmt::to_string(fmt::join(names, ",")))));
    }
    return counts;
}

}  // namespace berth::launcher
