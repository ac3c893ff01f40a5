#include "launcher/terminal/closing_line.hpp"

#include <cmath>

#include <fmt/format.h>

#include "analysis/costs/run_costs.hpp"
#include "analysis/status/run_status.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "policies/core/named.hpp"
#include "record/storage/run_watch.hpp"

namespace berth::launcher {
namespace {

std::string fate_of(const record::JobHistory& job, Time leg_start) {
    const JobState state = job.row.state;
    const bool is_its_own_doing = state == JobState::succeeded || state == JobState::failed;
    std::string text =
        fmt::format("{} {}{}", job.row.name, is_its_own_doing ? "" : "was ", name_of(state));
    if (!job.last_attempt) return text;
    const record::AttemptRow& attempt = *job.last_attempt;
    text += " after " + analysis::duration(attempt.end - attempt.start);
    if (attempt.start < leg_start) text += " in an earlier leg, and was not run again";
    return state == JobState::failed ? text + ": " + attempt.failure : text;
}

std::string energy_of(const record::RunFolder& folder) {
    // A leg that stops early leaves a large record in segments, which take too long to price.
    if (exists(folder.segments())) return "";
    const analysis::Charge total = analysis::costs_of(record::RecordReader(folder.root)).total;
    const Footprint footprint = total.footprint();
    if (std::isnan(footprint.energy_kwh)) return "";
    return fmt::format("; the run used {} kWh ({}), for {} CO2e",
                       analysis::rounded(footprint.energy_kwh),
                       name_of(total.energy.total().source()), analysis::mass(footprint.co2_kg));
}

}  // namespace

std::string how_it_ended(const record::RunFolder& folder, const std::string& job, Time leg_start) {
    const record::RunWatch watch(folder);
    const record::RunState& run = watch.state();
    const record::JobHistory& history = run.jobs[analysis::jobs_named(run, job).front()];
    return fmt::format("berth: {}{}\n", on_one_line(fate_of(history, leg_start)),
                       energy_of(folder));
}

}  // namespace berth::launcher
