#include "workloads/programs/options.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include <boost/program_options.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "workloads/client/errors.hpp"

namespace berth::workloads {
namespace {

namespace po = boost::program_options;

constexpr std::size_t most_generated = 10'000'000;

/// MNIST's own proportion.
constexpr std::size_t training_samples_per_test_sample = 6;

/// NaN unless all of the text is a number.
double number_in(std::string_view text) {
    double number = NAN;
    const char* const end = std::to_address(text.end());
    return std::from_chars(std::to_address(text.begin()), end, number).ptr == end ? number : NAN;
}

}  // namespace

Options::Options(const std::vector<Option>& known, const Arguments& arguments) {
    po::options_description description("Options", 100);
    std::string names;
    for (const auto& [name, fallback, help] : known) {
        auto* const value = po::value<std::string>();
        description.add_options()(
            name, fallback == nullptr ? value : value->default_value(fallback), help);
        if (fallback != nullptr) values_[name] = fallback;
        names += fmt::format(" --{}", name);
    }
    if (std::ranges::count(arguments, "--help") > 0) {
        std::ostringstream help;
        help << description;
        throw HelpWanted{help.str()};
    }
    try {
        constexpr int style =
            po::command_line_style::default_style ^ po::command_line_style::allow_guessing;
        for (const po::option& given :
             po::command_line_parser(arguments).options(description).style(style).run().options) {
            if (given.position_key >= 0) {
                throw po::error(fmt::format("\"{}\" follows no option", given.value.front()));
            }
            values_[given.string_key] = given.value.front();
        }
    } catch (const po::error& error) {
        throw BadInput(fmt::format("{}; the options are{}", error.what(), names));
    }
}

const std::string& Options::text(const std::string& name) const {
    if (!has(name)) throw BadInput(fmt::format("--{} is missing; add it to the job's args", name));
    return values_.at(name);
}

std::vector<std::size_t> Options::counts(const std::string& name, std::size_t least,
                                         std::size_t most) const {
    std::vector<std::size_t> counts;
    std::string list = text(name);
    std::erase(list, ' ');
    std::istringstream items(list);
    for (std::string item; std::getline(items, item, ',');) {
        const double number = number_in(item);
        if (number != std::floor(number) || number < static_cast<double>(least) ||
            number > static_cast<double>(most)) {
            reject(name, fmt::format("takes whole numbers from {} to {}", least, most));
        }
        counts.push_back(static_cast<std::size_t>(number));
    }
    return counts;
}

std::size_t Options::count(const std::string& name, std::size_t least, std::size_t most) const {
    const std::vector<std::size_t> all = counts(name, least, most);
    if (all.size() != 1) reject(name, "takes one number");
    return all.front();
}

double Options::positive_number(const std::string& name) const {
    const double number = number_in(text(name));
    if (!std::isfinite(number) || number <= 0) reject(name, "takes a number above 0");
    return number;
}

std::size_t Options::choice(const std::string& name,
                            const std::vector<std::string_view>& choices) const {
    const auto chosen = std::ranges::find(choices, text(name));
    if (chosen == choices.end()) reject(name, fmt::format("takes {}", fmt::join(choices, " or ")));
    return static_cast<std::size_t>(chosen - choices.begin());
}

Precision Options::precision() const {
    return static_cast<Precision>(choice(precision_option.name, {"fp32", "tf32", "bf16"}));
}

Job Options::job() const {
    Job job = Job::from_environment();
    if (has(split_option.name) && choice(split_option.name, {"speed", "even"}) == 1) {
        job.speeds.clear();
    }
    job.may_share_memory =
        !has(transport_option.name) || choice(transport_option.name, {"auto", "network"}) == 0;
    return job;
}

Dataset Options::dataset(Split split) const {
    if (has("data") == has("generated")) {
        throw BadInput("give either --data FOLDER or --generated COUNT");
    }
    if (has("data")) return read_idx_dataset(text("data"), split);
    const std::size_t samples =
        count("generated", training_samples_per_test_sample, most_generated);
    return generate_dataset(
        split == Split::train ? samples : samples / training_samples_per_test_sample, split);
}

void Options::reject(const std::string& name, std::string_view requirement) const {
    throw BadInput(fmt::format("--{} is \"{}\", but {}", name, text(name), requirement));
}

}  // namespace berth::workloads
