#include "analysis/report/fields.hpp"

#include "analysis/report/formats.hpp"
#include "analysis/report/service_report.hpp"
#include "analysis/report/study_report.hpp"
#include "analysis/results/code_versions.hpp"
#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

Json if_any(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json if_any(std::int32_t number) {
    return number == no_number ? Json() : Json(number);
}

double joules_in(const Energy& energy) {
    return energy.is_unknown() ? unknown : to_joules(energy.total());
}

/// The last attempt's slots, each with the energy that its place in the gang drew in all attempts.
Json rank_fields(const RunCosts& costs, JobId id) {
    const JobSummary& job = costs.summary.jobs[id];
    const std::span<const RankSummary> last = job.last_ranks();
    std::vector<Account> accounts(last.size());
    for (const record::AttemptRow& attempt : job.attempts) {
        const std::span<const RankSummary> ranks = job.ranks_of(attempt.attempt);
        const auto first = static_cast<std::size_t>(ranks.data() - job.ranks.data());
        for (std::size_t i = 0; i < ranks.size() && !last.empty(); ++i) {
            accounts[i % last.size()] += costs.energy.of_rank(id, first + i);
        }
    }
    Json fields = Json::array();
    for (std::size_t i = 0; i < last.size(); ++i) {
        const record::SlotRow& slot = costs.summary.slots[last[i].slot];
        fields.push_back({{"node", slot.node},
                          {"slot", slot.number},
                          {"rank", last[i].id.rank},
                          {"device_joules", joules_in(accounts[i].total())},
                          {"gpu_joules", joules_in(accounts[i].gpu)}});
    }
    return fields;
}

Json use_fields(const JobSummary& job, const JobUse& use) {
    Seconds slot_seconds = 0;
    for (const RankSummary& rank : job.ranks) slot_seconds += rank.slot_seconds;
    return {{"gpu_use", use.gpu},
            {"cpu_use", use.cpu},
            {"peak_gpu_bytes", use.peak_gpu_bytes},
            {"shared_time", 1 - use.alone},
            {"slot_seconds", slot_seconds}};
}

Json metric_fields(const RunSummary& run, const JobSummary& job) {
    std::map<std::string_view, double> values;
    std::map<std::string_view, double> means;
    std::map<std::string_view, std::string_view> sources;
    for (const JobMetric& metric : job.metrics) {
        const std::string& name = run.metrics[metric.name].name;
        values[name] = metric.of_lowest_rank;
        if (metric.mean != metric.of_lowest_rank && std::isfinite(metric.of_lowest_rank)) {
            means[name] = metric.mean;
        }
        sources[name] = name_of(run.source_of(metric));
    }
    return {{"metrics", values}, {"metric_means", means}, {"metric_sources", sources}};
}

Json mixed_code_fields(const RunSummary& run) {
    Json mixed = Json::array();
    for (const auto& [sweep, versions, text] : mixed_code_in(run)) {
        Json counts = Json::array();
        for (const auto& [version, first_job, jobs] : versions.all()) {
            counts.push_back({{"version", version}, {"first_job", first_job}, {"jobs", jobs}});
        }
        mixed.push_back({{"name", sweep}, {"versions", std::move(counts)}, {"text", text}});
    }
    return mixed;
}

Json terms_fields(const RunPricing& run) {
    Json terms = Json::array();
    for (const auto& [legs, start, pricing, footprint] : run.parts()) {
        terms.push_back({{"first_leg", legs.first + 1},
                         {"last_leg", legs.last},
                         {"energy_kwh", footprint.energy_kwh},
                         {"pue", pricing.tariff.pue},
                         {"carbon_g_per_kwh", pricing.effective_intensity(footprint)},
                         {"electricity_usd_per_kwh", pricing.effective_price(footprint)}});
    }
    return terms;
}

Json advice_fields(const std::vector<Advice>& all) {
    Json fields = Json::array();
    for (const Advice& advice : all) {
        fields.push_back({{"kind", advice.kind},
                          {"text", advice.text()},
                          {"energy_kwh", advice.saving.energy_kwh},
                          {"co2_kg", advice.saving.co2_kg},
                          {"seconds", advice.saving.seconds}});
    }
    return fields;
}

Json run_fields(const RunCosts& costs) {
    Json slow_slots = Json::array();
    for (const auto& [id, found] : costs.summary.slow_slots) {
        const record::SlotRow& slot = costs.summary.slots[id];
        slow_slots.push_back({{"node", slot.node},
                              {"slot", slot.number},
                              {"class", found.job_class},
                              {"score", found.score},
                              {"time", found.time}});
    }
    const record::RunRow& run = costs.summary.run;
    return {{"run", costs.summary.record.string()},
            {"state", name_of(run.state)},
            {"note", if_any(run.note)},
            {"legs", costs.summary.legs.size()},
            {"start", run.start},
            {"end", run.state == record::LegState::running ? unknown : run.end},
            {"total", cost_fields(costs.total)},
            {"not_held", energy_fields(costs.not_held)},
            {"gpu_use", costs.use.gpu},
            {"cpu_use", costs.use.cpu},
            {"placement", run.placement},
            {"order", run.order},
            {"study", study_fields(costs)},
            {"service", service_fields(costs)},
            {"slow_slots", std::move(slow_slots)},
            {"mixed_code", mixed_code_fields(costs.summary)},
            {"pue", costs.pricing.effective_pue()},
            {"carbon_g_per_kwh", costs.pricing.effective_intensity()},
            {"electricity_usd_per_kwh", costs.pricing.effective_price()},
            {"terms", terms_fields(costs.pricing)},
            {"assumptions", assumption_fields(costs.assumptions)}};
}

}  // namespace

Json energy_fields(const Charge& charge) {
    const Energy energy = charge.energy.total();
    const Footprint footprint = charge.footprint();
    return {{"device_joules", charge.device_joules()},
            {"gpu_joules", joules_in(charge.energy.gpu)},
            {"measured_joules", to_joules(energy.measured)},
            {"estimated_joules", to_joules(energy.estimated)},
            {"missing_seconds", energy.missing_seconds},
            {"energy_source", name_of(energy.source())},
            {"energy_kwh", footprint.energy_kwh},
            {"forecast_kwh", footprint.forecast_kwh},
            {"fallback_kwh", footprint.fallback_kwh},
            {"co2_kg", footprint.co2_kg},
            {"embodied_co2_kg", charge.embodied_kg},
            {"electricity_usd", footprint.electricity_usd}};
}

Json cost_fields(const Charge& charge) {
    Json fields{{"seconds", charge.seconds}};
    fields.update(energy_fields(charge));
    fields["cloud_usd_low"] = charge.cloud.low_usd;
    fields["cloud_usd_high"] = charge.cloud.high_usd;
    return fields;
}

Json score_fields(const std::optional<CarbonScore>& score) {
    Json fields{{"sci", nullptr}, {"operational_score", nullptr}};
    if (score) {
        fields[score->is_sci ? "sci" : "operational_score"] = {
            {"grams", score->grams}, {"per", score->per}, {"units", score->units}};
    }
    return fields;
}

Json comparison_fields(double co2_kg) {
    Json fields = Json::array();
    for (const auto& [name, kg] : yardsticks) {
        fields.push_back({{"name", name}, {"co2_kg", kg}, {"ratio", co2_kg / kg}});
    }
    return fields;
}

Json assumption_fields(const std::vector<Assumption>& assumptions) {
    Json fields = Json::array();
    for (const auto& [subject, text] : assumptions) {
        fields.push_back({{"subject", subject}, {"text", text}});
    }
    return fields;
}

Json job_fields(const RunCosts& costs, JobId id) {
    const JobSummary& job = costs.summary.jobs[id];
    const record::AttemptRow none;
    const record::AttemptRow& last = job.attempts.empty() ? none : job.attempts.back();
    Json fields{{"name", job.job.name},
                {"run", costs.summary.record.string()},
                {"sweep", if_any(job.job.sweep)},
                {"command", job.job.command},
                {"parameters", job.values_by_name()},
                {"class", job.job.job_class},
                {"state", name_of(job.job.state)},
                {"attempts", job.attempts.size()},
                {"exit_code", if_any(last.exit_code)},
                {"failed_rank", if_any(last.failed_rank)},
                {"failure", if_any(job.job.note.empty() ? last.failure : job.job.note)},
                {"start", job.attempts.empty() ? unknown : job.attempts.front().start},
                {"end", last.end},
                {"deadline", job.job.deadline},
                {"ranks", rank_fields(costs, id)},
                {"placement_reason", if_any(last.placement_reason)},
                {"commit", if_any(last.commit)},
                {"code", if_any(last.code)},
                {"peak_ram_bytes", job.peak_ram_bytes()}};
    fields.update(use_fields(job, costs.use.jobs[id]));
    fields.update(cost_fields(costs.jobs[id]));
    // A job that never ran drew 0 J by no meter, so it takes the run's label.
    if (job.attempts.empty()) {
        fields["energy_source"] = name_of(costs.total.energy.total().source());
    }
    fields.update(score_fields(score_of(costs.jobs[id], costs.pricing)));
    fields.update({{"steps", job.steps},
                   {"step_seconds", or_null(job.step_seconds)},
                   {"compute_seconds", or_null(job.compute_seconds)},
                   {"collective_seconds", or_null(job.collective_seconds)}});
    fields.update(metric_fields(costs.summary, job));
    return fields;
}

Json report_fields(const Report& report) {
    Json jobs = Json::array();
    for (const RunCosts& costs : report.runs) {
        for (const JobId job : costs.jobs.ids()) jobs.push_back(job_fields(costs, job));
    }
    return report_fields(report, std::move(jobs));
}

Json report_fields(const Report& report, Json jobs) {
    Json fields{{"total", cost_fields(report.total)},
                {"idle", energy_fields(report.idle)},
                {"not_held", energy_fields(report.not_held)},
                {"wasted", cost_fields(report.wasted)}};
    fields["wasted"]["attempts"] = report.wasted_attempts;
    fields.update(score_fields(score_of(report)));
    fields["comparisons"] = comparison_fields(report.total.footprint().co2_kg);
    fields["advice"] = advice_fields(report.advice);

    Json sweeps = Json::array();
    for (const auto& [name, run, count, charge] : report.sweeps) {
        sweeps.emplace_back(Json{{"name", name}, {"run", run}, {"jobs", count}})
            .update(cost_fields(charge));
    }
    Json runs = Json::array();
    for (const RunCosts& costs : report.runs) runs.push_back(run_fields(costs));
    // An ordered object copies its members when it grows, so it grows while they are small.
    fields.update({{"sweeps", nullptr}, {"jobs", nullptr}, {"runs", nullptr}});
    fields["sweeps"] = std::move(sweeps);
    fields["jobs"] = std::move(jobs);
    fields["runs"] = std::move(runs);
    return fields;
}

std::string json_report(const Report& report) {
    return json_text(report_fields(report));
}

}  // namespace berth::analysis
