#include <cmath>

#include <fmt/format.h>

#include "analysis/text/json.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "launcher/commands/shared_options.hpp"
#include "launcher/config/trial_table_file.hpp"
#include "launcher/terminal/console.hpp"
#include "policies/core/statistics.hpp"

namespace berth::launcher {
namespace {

Syntax simulate_tune_syntax() {
    return {"simulate tune",
            "",
            "Drives berth tune's search in virtual time, on a table of known results. A "
            "configuration gets\n"
            "the loss and the cost of the nearest row.",
            {{"table", "FILE", "parameters, a loss (or loss_1, loss_2, ...) and perhaps a cost"},
             {"log", "A,B", "the parameters on a log scale (default: those that look it)"},
             {"budget", "N", "in the table's mean costs"},
             {"trials", "N", "the most that a study may start"},
             {"price", "X", "stop when no trial is worth this much loss for each unit of cost"},
             {"method", "M,...", "gittins (the default), logeipc, random, or all"},
             {"early-stopping", "E,...",
              "for a table of curves: gittins (the default), asha, none, or all"},
             {"no-pause", nullptr, "a trial that is stopped cannot be taken up again"},
             {"parallel", "N", "trials at a time (default 1)"},
             {"seeds", "N", "how many studies to take the mean of (default 10)"},
             seed_option,
             format_option},
            "berth simulate tune --table results.csv --budget 50 --method all"};
}

SimulatedStudy setting_in(const CommandLine& line, const TrialTable& table) {
    constexpr int most = 100'000;
    const std::size_t steps = table.rows.front().losses.size();
    return {{.budget = line.number("budget", 1e-3, most).value_or(unlimited) * table.mean_cost(),
             .most_trials =
                 static_cast<std::size_t>(line.whole_number("trials", 1, most).value_or(most)),
             .loss_per_cost = line.number("price", 1e-300, 1e300),
             .can_pause = !line.has("no-pause"),
             .length = static_cast<double>(steps)},
            {},
            static_cast<std::size_t>(line.whole_number("parallel", 1, most).value_or(1)),
            policy_in(line).seed};
}

analysis::Json mean_of_studies(SimulatedStudy setting, const TrialTable& table, int seeds) {
    analysis::Json studies = analysis::Json::array();
    std::vector<double> regrets;
    std::vector<double> trials;
    std::vector<double> spent;
    for (int i = 0; i < seeds; ++i, ++setting.seed) {
        const StudyOutcome outcome = simulate(setting, table);
        trials.push_back(static_cast<double>(outcome.trials));
        studies.push_back({{"seed", setting.seed},
                           {"best", analysis::or_null(outcome.best)},
                           {"regret", regrets.emplace_back(table.regret(outcome.best))},
                           {"spent", spent.emplace_back(outcome.spent)},
                           {"trials", outcome.trials},
                           {"ending", name_of(outcome.ending)}});
    }
    return {{"method", name_of(setting.method)},
            {"early_stopping", name_of(setting.rules.early_stopping)},
            {"regret", mean(regrets)},
            {"regret_error", standard_deviation(regrets) / std::sqrt(seeds)},
            {"trials", mean(trials)},
            {"spent", mean(spent)},
            {"loss_scale", table.loss_scale()},
            {"mean_cost", table.mean_cost()},
            {"studies", std::move(studies)}};
}

std::string as_text(const analysis::Json& results, int seeds) {
    analysis::TextTable table({"method", "early stopping", ">regret", ">+/-", ">trials", ">spent"});
    for (const analysis::Json& result : results) {
        table.add({result["method"], result["early_stopping"],
                   fmt::format("{:.3f}", result["regret"].get<double>()),
                   fmt::format("{:.3f}", result["regret_error"].get<double>()),
                   analysis::rounded(result["trials"]), analysis::rounded(result["spent"])});
    }
    return fmt::format(
        "{}\nSimulated: the mean of {}. Regret is 0 for the table's least loss, and 1 for its "
        "median.\n",
        table.render(), counted(static_cast<std::size_t>(seeds), "seed"));
}

}  // namespace

ExitStatus simulate_tune_command(const Arguments& arguments) {
    const CommandLine line(simulate_tune_syntax(), arguments);
    const Format format = line.format();
    line.require_no_operands();
    const std::string file = line.required("table");
    if (!line.has("budget") && !line.has("trials") && !line.has("price")) {
        line.reject("give --budget, --trials or --price");
    }
    const int seeds = line.whole_number("seeds", 1, 100'000).value_or(10);
    std::vector<SearchMethod> methods = line.choices<SearchMethod>("method");
    if (!line.has("budget") && !line.has("trials") &&
        std::ranges::count(methods, SearchMethod::random) > 0) {
        line.reject(
            "random search has no model by which --price could stop it; give --budget or --trials");
    }
    std::vector<EarlyStopping> stoppings = line.choices_or_default<EarlyStopping>("early-stopping");
    const TrialTable table = read_trial_table(file, line.text("log"));
    const bool is_blind = table.space.size() == 0;
    if (methods.empty()) methods = {is_blind ? SearchMethod::random : SearchMethod{}};
    if (is_blind && methods != std::vector{SearchMethod::random}) {
        line.reject("the table has no parameters, so --method can only be random");
    }
    if (table.rows.front().losses.size() == 1) stoppings = {EarlyStopping::none};

    SimulatedStudy setting = setting_in(line, table);
    analysis::Json results = analysis::Json::array();
    for (const SearchMethod method : methods) {
        for (const EarlyStopping stopping : stoppings) {
            setting.method = method;
            setting.rules.early_stopping = stopping;
            results.push_back(mean_of_studies(setting, table, seeds));
        }
    }
    print_result(format == Format::text ? as_text(results, seeds)
                                        : analysis::json_text(analysis::one_or_all(results)));
    return ExitStatus::done;
}

}  // namespace berth::launcher
