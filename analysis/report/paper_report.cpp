// One paragraph for a paper's section on energy and carbon, with its method and boundary.
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/costs/meter_notes.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// What `phrase_of` says of the pricing of all the runs' legs, with no repeats.
std::string across_legs(const Report& report, std::string_view between, const auto& phrase_of) {
    std::set<std::string> phrases;
    for (const RunCosts& costs : report.runs) {
        for (const PricedLegs& part : costs.pricing.parts()) {
            phrases.insert(phrase_of(part.pricing));
        }
    }
    phrases.erase("");
    return fmt::to_string(fmt::join(phrases, between));
}

/// Over all the runs' GPU-hours; nothing unless each run that had GPUs knows its own.
std::string gpu_use(const Report& report) {
    Seconds held = 0;
    Seconds busy = 0;
    for (const RunCosts& costs : report.runs) {
        for (const record::SlotRow& slot : costs.summary.slots) {
            if (!slot.is_gpu()) continue;
            const record::RunRow& leg = costs.summary.legs[slot.leg];
            held += leg.end - leg.start;
            busy += (leg.end - leg.start) * costs.use.gpu;
        }
    }
    if (held <= 0 || std::isnan(busy)) return "";
    return fmt::format(" The GPUs were measured to be busy for {:.0f}% of that time.",
                       100 * busy / held);
}

std::string hardware(const Report& report) {
    std::size_t jobs = 0;
    std::map<std::string, Seconds> by_device;
    for (const RunCosts& costs : report.runs) {
        const RunSummary& run = costs.summary;
        for (const JobSummary& job : run.jobs) jobs += job.attempts.empty() ? 0U : 1U;
        for (const record::SlotRow& slot : run.slots) {
            const Seconds held = run.legs[slot.leg].end - run.legs[slot.leg].start;
            by_device[fmt::format("{}-hours{}{}", slot.is_gpu() ? "GPU" : "CPU thread",
                                  slot.device.empty() ? "" : " on ", slot.device)] +=
                held * (slot.is_gpu() ? slot.board_share : slot.cpu_threads);
        }
    }
    std::vector<std::string> parts;
    parts.reserve(by_device.size());
    for (const auto& [device, seconds] : by_device) {
        parts.push_back(fmt::format("{} {}", rounded(seconds / seconds_per_hour), device));
    }
    return fmt::format("We ran {}, using {}.{}", counted(jobs, "job"), fmt::join(parts, " and "),
                       gpu_use(report));
}

std::string energy(const Report& report) {
    const Energy total = report.total.energy.total();
    if (total.total() == 0) return " No meter gave a reading, so their energy is not known.";
    std::set<std::string> methods;
    for (const RunCosts& costs : report.runs) {
        for (std::string& method : meter_methods(costs)) methods.insert(std::move(method));
    }
    const double measured = 100 * to_joules(total.measured) / to_joules(total.total());
    std::string how = fmt::format("{}% of it measured and {}% estimated", rounded(measured),
                                  rounded(100 - measured));
    if (total.measured == 0) how = "all of it estimated";
    if (total.estimated == 0) how = "all of it measured";
    return fmt::format(
        " The hardware drew {}{} kWh, {} ({}){}. With a power usage effectiveness of {}, that is "
        "{} "
        "kWh in all, of which {} kWh was idle.",
        total.missing_seconds > 0 ? "at least " : "",
        rounded(to_joules(total.total()) / joules_per_kwh), how, fmt::join(methods, "; "),
        total.missing_seconds > 0
            ? fmt::format("; meters gave no reading for {}", duration(total.missing_seconds))
            : "",
        across_legs(report, " or ",
                    [](const Pricing& pricing) { return fmt::to_string(pricing.tariff.pue); }),
        rounded(report.total.footprint().energy_kwh), rounded(report.idle.footprint().energy_kwh));
}

std::string carbon(const Report& report) {
    const Footprint total = report.total.footprint();
    if (!std::isnormal(total.energy_kwh) || std::isnan(total.co2_kg)) return "";
    const auto source_of = [](const Pricing& pricing) {
        std::string_view source = pricing.carbon_source;
        constexpr std::string_view of_default = "the default: ";
        if (source.starts_with(of_default)) source.remove_prefix(of_default.size());
        return pricing.is_carbon_bare ? "assumed" : std::string(source);
    };
    // The largest that the total reaches, or else the smallest.
    const Yardstick* nearest = yardsticks.data();
    for (const Yardstick& yardstick : yardsticks) {
        if (yardstick.co2_kg <= total.co2_kg) nearest = &yardstick;
    }
    std::string text = fmt::format(
        " At {} g CO2e/kWh ({}), we estimate emissions of {} CO2e by the method of Strubell et al. "
        "(2019), which is {} {}.",
        rounded(1000 * total.co2_kg / total.energy_kwh), across_legs(report, "; ", source_of),
        mass(total.co2_kg), multiple(total.co2_kg, *nearest), nearest->name);
    if (total.forecast_kwh > 0) {
        text += fmt::format(" For {} kWh the intensity is that source's forecast.",
                            rounded(total.forecast_kwh));
    }
    if (total.fallback_kwh > 0) {
        text += fmt::format(" For {} kWh that source has no intensity, and we used another ({}).",
                            rounded(total.fallback_kwh),
                            across_legs(report, "; ", [](const Pricing& pricing) {
                                return pricing.fallback_source;
                            }));
    }
    if (report.wasted_attempts > 0) {
        text += fmt::format(" This includes {} CO2e for {} that failed or came to nothing.",
                            mass(report.wasted.footprint().co2_kg),
                            counted(report.wasted_attempts, "attempt"));
    }
    return text;
}

std::string money(const Report& report) {
    std::string text;
    if (const double usd = report.total.footprint().electricity_usd; !std::isnan(usd)) {
        text = fmt::format(" The electricity cost about {}.", dollars(usd));
    }
    if (const CloudCost& cloud = report.total.cloud; !std::isnan(cloud.low_usd)) {
        text += fmt::format(" Renting such hardware instead would cost {} to {} at list prices.",
                            dollars(cloud.low_usd), dollars(cloud.high_usd));
    }
    return text;
}

std::string shared_meters(const Report& report) {
    if (!report.not_held.has_energy()) return "";
    const double kwh = report.not_held.footprint().energy_kwh;
    return fmt::format(
        " Some meters also cover hardware that we did not hold, whose estimated share{} is left "
        "out.",
        std::isnan(kwh) ? "" : fmt::format(" of {} kWh", rounded(kwh)));
}

std::string boundary(const Report& report) {
    std::string text = " Embodied carbon is not included.";
    if (!std::isnan(report.total.embodied_kg)) {
        text = fmt::format(" Making the hardware adds {} CO2e.", mass(report.total.embodied_kg));
    }
    if (const auto score = score_of(report); score && score->is_sci) {
        text += fmt::format(
            " Counting all reserved hardware, the Software Carbon Intensity (ISO/IEC 21031:2024) "
            "is "
            "{} CO2e per {}.",
            mass(score->grams / 1000), score->per);
    }
    std::string parts;
    for (const RunCosts& costs : report.runs) {
        parts = std::ranges::max(parts, parts_not_metered(costs), {}, &std::string::size);
    }
    return parts.empty() ? text : fmt::format("{} The figures leave out {}.", text, parts);
}

}  // namespace

std::string paper_report(const Report& report) {
    return on_one_line(hardware(report) + energy(report) + shared_meters(report) + carbon(report) +
                       money(report) + boundary(report)) +
           "\n";
}

}  // namespace berth::analysis
