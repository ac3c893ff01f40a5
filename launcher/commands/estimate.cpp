#include "analysis/report/estimate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/pricing/devices.hpp"
#include "analysis/pricing/series.hpp"
#include "base/clock.hpp"
#include "base/input/quantities.hpp"
#include "base/input/timestamps.hpp"
#include "launcher/commands/site_options.hpp"
#include "launcher/terminal/console.hpp"

namespace berth::launcher {
namespace {

constexpr double most_watts = 1e10;
constexpr double host_gigabytes_per_device = 64;
constexpr Seconds longest_window = seconds_per_year;

Syntax estimate_syntax() {
    return {
        "estimate", "",
        "Gives the energy, cost and carbon of a run that is only described, and its cleanest "
        "start.",
        with_site_options(
            {{"watts", "W", "the mean power of all its hardware together, before PUE"},
             {"device", "NAME", "for the cloud price and, without --watts, the rated power"},
             {"count", "N", "of those devices (default 1)"},
             {"ram", "SIZE", "all its hosts' memory (default: 64GB a device; none with --watts)"},
             {"hours", "H", "how long it runs"},
             {"start", "TIME", "as in 2024-07-07T16:00Z (default: now)"},
             {"window", "DURATION|all",
              "find the cleanest start up to that long after --start, or in all of the file"},
             {"units", "N", "how many steps or samples it does, for --per"},
             format_option}),
        "berth estimate --device 'H100 SXM' --count 8 --hours 12 --carbon forecast.csv "
        "--window 24h"};
}

analysis::RatedModel rating_of(const CommandLine& line, const std::string& device) {
    const std::vector<analysis::RatedModel> models = analysis::rated_models(device);
    if (analysis::rated_watts(device)) return models.front();
    std::vector<std::string> choices;
    choices.reserve(models.size());
    for (const analysis::RatedModel& model : models) {
        choices.push_back(fmt::format("{} ({} W)", model.name, model.watts));
    }
    line.reject(models.empty()
                    ? fmt::format("the power of {} is not known; give --watts", in_quotes(device))
                    : fmt::format("{} could be {}; name one, or give --watts", in_quotes(device),
                                  fmt::join(choices, ", or ")));
}

analysis::PlannedRun planned_run_in(const CommandLine& line) {
    const auto hours = line.number("hours", 0, 1e7);
    const auto watts = line.number("watts", 0, most_watts);
    if (!line.operands().empty()) line.reject("estimate takes options only");
    if (!hours) line.reject("give --hours");
    if (!watts && !line.has("device")) line.reject("give --watts or --device");

    analysis::PlannedRun run{.seconds = *hours * seconds_per_hour,
                             .device = line.text("device"),
                             .count = line.whole_number("count", 1, 10'000'000).value_or(1),
                             .units = line.number("units", 0, 1e18).value_or(1)};
    if (watts) {
        run.watts = *watts;
        run.power_source = "as given";
    } else {
        const analysis::RatedModel model = rating_of(line, run.device.value_or(""));
        run.watts = run.count * model.watts;
        run.power_source = fmt::format(
            "{} x {} at its rated {} W throughout, without their hosts' processors; source: {}",
            run.count, model.name, model.watts, model.source);
        run.memory_gigabytes = run.count * host_gigabytes_per_device;
    }
    if (const auto ram = line.text("ram")) {
        const auto bytes = parse_bytes(*ram);
        if (!bytes) line.reject("--ram must be a size with its unit, such as 512GB");
        run.memory_gigabytes = static_cast<double>(*bytes) / 1e9;
    }
    return run;
}

/// Whether the rates could differ between the zones whose clocks show that time.
bool zone_matters(const analysis::Site& site, Seconds clock) {
    const auto tariff_at = [&](Time time) { return analysis::Pricing(site, {time, time}).tariff; };
    const Tariff east = tariff_at(clock - 14 * seconds_per_hour);
    if (!east.grams_co2_per_kwh.is_constant() || !east.usd_per_kwh.is_constant()) return true;
    // A country's intensity goes by the year.
    return east.grams_co2_per_kwh.at(0).value !=
           tariff_at(clock + 12 * seconds_per_hour).grams_co2_per_kwh.at(0).value;
}

std::optional<Time> start_in(const CommandLine& line, const analysis::Site& site) {
    const auto start = line.text("start");
    if (!start || start == "now") return std::nullopt;
    const std::optional<TimeZone> zone = site.time_zone();
    if (const auto stamp = parse_timestamp(*start);
        stamp && !stamp->offset && !zone && zone_matters(site, stamp->clock)) {
        line.reject(fmt::format("--start is {}", analysis::ask_for_a_zone(*start)));
    }
    try {
        return instant_of(*start, zone.value_or(TimeZone()));
    } catch (const InputError& error) {
        line.reject(fmt::format("--start is {}", error.what()));
    }
}

/// The starts to choose from.
Interval window_in(const CommandLine& line, const Rate& grams_per_kwh,
                   const analysis::PlannedRun& run) {
    if (grams_per_kwh.is_constant()) {
        line.reject("--window needs intensities over time; give --carbon a file");
    }
    if (line.text("window") != "all") {
        const Seconds length = line.duration("window", 0).value_or(0);
        if (length > longest_window) line.reject("--window must be a year or less");
        return {run.start, run.start + length};
    }
    const Interval extent = grams_per_kwh.extent();
    const Time first = line.has("start") ? run.start : extent.start;
    return {first, std::max(first, extent.end - run.seconds)};
}

analysis::Estimate cleanest(const CommandLine& line, const analysis::Site& site,
                            analysis::PlannedRun run) {
    const Rate grams_per_kwh =
        analysis::Pricing(site, {run.start, run.start}).tariff.grams_co2_per_kwh;
    const Interval window = window_in(line, grams_per_kwh, run);
    const analysis::Pricing pricing(site, {window.start, window.end + run.seconds});
    run.start = window.start;
    return {run, pricing, grams_per_kwh.best_start(window, run.seconds)};
}

}  // namespace

ExitStatus estimate_command(const Arguments& arguments) {
    const CommandLine line(estimate_syntax(), arguments);
    const Format format = line.format();
    analysis::PlannedRun run = planned_run_in(line);
    const analysis::Site site = site_in(line);
    run.start = start_in(line, site).value_or(std::floor(Clock().now()));
    if (line.text("per").value_or("run") != "run" && !line.has("units")) {
        line.reject("--per needs --units");
    }

    const analysis::Estimate estimate =
        line.has("window") ? cleanest(line, site, run)
                           : analysis::Estimate{run, analysis::Pricing(site, run.from(run.start))};
    const Time start = estimate.cleanest_start.value_or(estimate.run.start);
    if (const auto gap = estimate.pricing.describe_gap(run.from(start))) throw InputError(*gap);
    for (const std::string& warning : estimate.pricing.warnings) print_warning(warning);
    print_result(format == Format::json ? analysis::estimate_as_json(estimate)
                                        : analysis::estimate_as_text(estimate));
    return ExitStatus::done;
}

}  // namespace berth::launcher
