#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "analysis/report/formats.hpp"
#include "analysis/text/csv.hpp"
#include "launcher/commands/read_runs.hpp"
#include "launcher/commands/site_options.hpp"
#include "launcher/terminal/console.hpp"

namespace berth::launcher {
namespace {

Words format_names() {
    Words names;
    for (const analysis::ReportFormat& format : analysis::report_formats) {
        names.push_back(format.name);
    }
    return names;
}

Syntax report_syntax() {
    static const std::string formats = choices_help(format_names());
    return {"report", "DIR...",
            "Shows the time, energy, cost and carbon of each job of one or more runs, finished or "
            "not.\n"
            "DIR is a run's folder, or its HDF5 file. The options win over each leg's own [site].",
            with_site_options({{"format", "FORMAT", formats.c_str()},
                               {"out", "FILE", "write it to a new file, not to standard output"}}),
            "berth report exp1 exp2 --pue 1.2 --carbon FR --format html > report.html"};
}

const analysis::ReportFormat& format_in(const CommandLine& line) {
    const std::string name = line.one_of("format", format_names()).value_or("text");
    return *std::ranges::find(analysis::report_formats, name, &analysis::ReportFormat::name);
}

analysis::Report read_report(const std::vector<std::string>& paths,
                             const analysis::Site& overrides) {
    std::vector<analysis::RunCosts> runs = read_runs(paths, overrides, analysis::Steps::read);
    std::set<std::string> warnings;
    for (const analysis::RunCosts& costs : runs) {
        if (costs.gap) throw InputError(*costs.gap);
        for (const analysis::PricedLegs& part : costs.pricing.parts()) {
            warnings.insert(part.pricing.warnings.begin(), part.pricing.warnings.end());
        }
    }
    for (const std::string& warning : warnings) print_warning(warning);
    return analysis::Report(std::move(runs));
}

}  // namespace

ExitStatus report_command(const Arguments& arguments) {
    const CommandLine line(report_syntax(), arguments);
    if (line.operands().empty()) line.reject("name the folder of at least one run");
    const analysis::ReportFormat& format = format_in(line);
    const std::optional<std::string> out = line.text("out");
    if (out) analysis::require_new_file(*out);

    const analysis::Site overrides = site_in(line);
    std::ignore =
        analysis::Pricing(overrides, {});  // a wrong option is named before a long record is read
    const analysis::Report report = read_report(line.operands(), overrides);
    if (report.total.units == 0) {
        print_warning(fmt::format("no job reported a {}, so carbon is not scored by it",
                                  in_quotes(report.runs.front().pricing.per())));
    }
    if (std::isnan(report.total.units)) {
        print_warning(
            fmt::format("a job's reports of {} are incomplete, so carbon is not scored by it",
                        in_quotes(report.runs.front().pricing.per())));
    }
    if (out) {
        write_about_runs(report.runs, *out, format.write(report));
    } else {
        print_result(format.write(report));
    }
    return ExitStatus::done;
}

}  // namespace berth::launcher
