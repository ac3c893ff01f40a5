#include "launcher/report/json_report.hpp"

#include "launcher/output/json.hpp"
#include "policies/core/named.hpp"

namespace berth {
namespace {

Json if_known(const Energy& energy, double figure) {
    return energy.is_unknown() ? Json() : Json(figure);
}

Json if_any(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json if_any(std::int32_t number) {
    return number == no_number ? Json() : Json(number);
}

Json energy_fields(const Charge& charge) {
    const Energy energy = charge.energy.total();
    return {{"device_joules", if_known(energy, to_joules(energy.total()))},
            {"gpu_joules", if_known(charge.energy.gpu, to_joules(charge.energy.gpu.total()))},
            {"measured_joules", to_joules(energy.measured)},
            {"estimated_joules", to_joules(energy.estimated)},
            {"missing_seconds", energy.missing_seconds},
            {"energy_source", name_of(energy.source())},
            {"energy_kwh", if_known(energy, charge.footprint.energy_kwh)},
            {"co2_kg", if_known(energy, charge.footprint.co2_kg)},
            {"electricity_usd", if_known(energy, charge.footprint.electricity_usd)}};
}

Json cost_fields(const Charge& charge) {
    Json fields{{"seconds", charge.seconds}};
    fields.update(energy_fields(charge));
    fields["cloud_usd_low"] = charge.cloud ? Json(charge.cloud->low_usd) : Json();
    fields["cloud_usd_high"] = charge.cloud ? Json(charge.cloud->high_usd) : Json();
    return fields;
}

Json job_fields(const Bill& bill, JobId id) {
    const RunSummary& run = bill.summary;
    const JobSummary& job = run.jobs[id];
    const AttemptRow none;
    const AttemptRow& last = job.attempts.empty() ? none : job.attempts.back();
    Json ranks = Json::array();
    for (const SlotId slot : job.ranks) {
        ranks.push_back({{"node", run.slots[slot].node}, {"slot", run.slots[slot].number}});
    }

    Json fields{{"name", job.job.name},
                {"run", run.record.string()},
                {"sweep", if_any(job.job.sweep)},
                {"parameters", job.parameters},
                {"class", job.job.job_class},
                {"state", name_of(job.job.state)},
                {"attempts", job.attempts.size()},
                {"exit_code", if_any(last.exit_code)},
                {"failed_rank", if_any(last.failed_rank)},
                {"failure", if_any(last.failure + job.job.note)},
                {"start", job.attempts.empty() ? unknown : job.attempts.front().start},
                {"end", last.end},
                {"ranks", std::move(ranks)},
                {"placement_reason", if_any(last.placement_reason)}};
    fields.update(cost_fields(bill.jobs[id]));
    // Its 0 J rest on no meter, so it says nothing that the run's label does not.
    if (job.attempts.empty()) fields["energy_source"] = name_of(run.total.total().source());
    fields.update({{"steps", job.steps},
                   {"step_seconds", or_null(job.step_seconds)},
                   {"compute_seconds", or_null(job.compute_seconds)},
                   {"collective_seconds", or_null(job.collective_seconds)},
                   {"metrics", job.metrics}});
    return fields;
}

Json run_fields(const Bill& bill) {
    Json assumptions = Json::array();
    for (const auto& [subject, text] : bill.assumptions) {
        assumptions.push_back({{"subject", subject}, {"text", text}});
    }
    Json slow_slots = Json::array();
    for (const auto& [id, found] : bill.summary.slow_slots) {
        const SlotRow& slot = bill.summary.slots[id];
        slow_slots.push_back({{"node", slot.node},
                              {"slot", slot.number},
                              {"class", found.job_class},
                              {"score", found.score},
                              {"time", found.time}});
    }
    const RunRow& run = bill.summary.run;
    return {{"run", bill.summary.record.string()},
            {"state", name_of(run.state)},
            {"start", run.start},
            {"end", run.state == RunState::running ? unknown : run.end},
            {"total", cost_fields(bill.total)},
            {"placement", run.placement},
            {"order", run.order},
            {"slow_slots", std::move(slow_slots)},
            {"pue", bill.tariff.pue},
            {"carbon_g_per_kwh", bill.tariff.grams_co2_per_kwh},
            {"electricity_usd_per_kwh", bill.tariff.usd_per_kwh},
            {"assumptions", std::move(assumptions)}};
}

}  // namespace

std::string report_as_json(std::span<const Bill> bills) {
    Json jobs = Json::array();
    Json runs = Json::array();
    for (const Bill& bill : bills) {
        for (const JobId job : bill.jobs.ids()) jobs.push_back(job_fields(bill, job));
        runs.push_back(run_fields(bill));
    }
    return json_text({{"total", cost_fields(sum_over(bills, &Bill::total))},
                      {"idle", energy_fields(sum_over(bills, &Bill::idle))},
                      {"jobs", std::move(jobs)},
                      {"runs", std::move(runs)}});
}

}  // namespace berth
