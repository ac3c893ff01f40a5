#include <map>

#include <fmt/format.h>

#include "launcher/commands/command_line.hpp"
#include "launcher/output/console.hpp"
#include "launcher/report/json_report.hpp"
#include "launcher/report/text_report.hpp"

namespace berth {
namespace {

Syntax syntax() {
    return {"report",
            "DIR...",
            "Shows the time, energy, cost and carbon of each job of one or more runs, finished or "
            "not.\n"
            "DIR is a run's folder, or its HDF5 file. The options win over the run's own [site].",
            {format_option,
             {"pue", "X", "the facility's energy over its computers' (default 1.58)"},
             {"carbon", "C",
              "the grid's grams of CO2e per kWh, a number with a unit (0.954lb/kWh), or a "
              "country's code (default: the world's average)"},
             {"electricity-usd-per-kwh", "X", "the price of electricity (default 0.12)"}},
            "berth report exp1 --pue 1.2 --carbon FR"};
}

}  // namespace

ExitStatus report_command(const Arguments& arguments) {
    const CommandLine line(syntax(), arguments);
    if (line.operands().empty()) line.reject("name the folder of at least one run");
    const Format format = line.format();
    const Site overrides{.pue = line.number("pue", 1),
                         .carbon = line.text("carbon"),
                         .electricity_usd_per_kwh = line.number("electricity-usd-per-kwh", 0)};
    if (overrides.carbon) require_known_carbon(*overrides.carbon);

    std::vector<Bill> bills;
    std::map<std::pair<std::string, Time>, std::string> named_as;
    for (const std::string& path : line.operands()) {
        RunSummary summary = summarise(RecordReader(path));
        const auto [first, is_new] =
            named_as.try_emplace({summary.run.host, summary.run.start}, path);
        if (is_new) {
            bills.push_back(make_bill(std::move(summary), overrides));
        } else {
            print_warning(
                fmt::format("{} is the same run as {}, and is counted once", path, first->second));
        }
    }
    print_result(format == Format::json ? report_as_json(bills) : report_as_text(bills));
    return ExitStatus::done;
}

}  // namespace berth
