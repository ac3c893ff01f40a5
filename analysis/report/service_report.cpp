#include "analysis/report/service_report.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/report/fields.hpp"
#include "analysis/report/token_report.hpp"
#include "analysis/text/batch_words.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

constexpr auto percentiles = std::to_array<std::pair<const char*, double>>(
    {{"p50", 0.5}, {"p90", 0.9}, {"p95", 0.95}, {"p99", 0.99}, {"p99.9", 0.999}});

double ratio(std::int64_t part, std::int64_t whole) {
    return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : unknown;
}

struct Tally {
    record::TrafficRow sum;
    double accuracy_sum = 0;

    void add(const record::TrafficRow& row) {
        for (const auto count :
             {&record::TrafficRow::answered, &record::TrafficRow::on_time,
              &record::TrafficRow::items, &record::TrafficRow::refused, &record::TrafficRow::failed,
              &record::TrafficRow::invalid, &record::TrafficRow::abandoned}) {
            sum.*count += row.*count;
        }
        if (row.answered > 0) accuracy_sum += static_cast<double>(row.answered) * row.accuracy;
    }

    /// A request that breaks the protocol is no miss of the service's.
    [[nodiscard]] std::int64_t offered() const { return sum.answered + sum.refused + sum.failed; }
    [[nodiscard]] double on_time() const { return ratio(sum.on_time, offered()); }
    [[nodiscard]] double accuracy() const { return accuracy_sum * ratio(1, sum.answered); }
};

struct Totals {
    Tally all;
    std::map<std::string, Tally> by_variant;
    Charge replicas;
    double thousands = 0;  ///< Thousands of answers.

    explicit Totals(const RunCosts& costs, const ServiceSummary& service) {
        for (const record::TrafficRow& row : service.traffic) {
            all.add(row);
            if (!row.variant.empty()) by_variant[row.variant].add(row);
        }
        for (const JobId job : costs.jobs.ids()) {
            if (costs.summary.jobs[job].is_replica) replicas += costs.jobs[job];
        }
        thousands = all.sum.answered > 0 ? ratio(all.sum.answered, 1000) : unknown;
    }
};

Json window_fields(const ServiceSummary& service) {
    constexpr std::size_t most = 400;
    Json windows = Json::array();
    if (service.traffic.empty()) return windows;
    const Seconds shortest = (service.traffic.back().end - service.traffic.front().start) / most;
    for (auto row = service.traffic.begin(); row != service.traffic.end();) {
        const Time start = row->start;
        Time end = row->end;
        Tally all;
        std::map<std::string, std::int64_t> answers;
        for (; row != service.traffic.end() && row->start <= start + shortest; ++row) {
            all.add(*row);
            end = row->end;
            if (row->answered > 0) answers[row->variant] += row->answered;
        }
        windows.push_back({{"start", start},
                           {"end", end},
                           {"answered", answers},
                           {"late", all.sum.answered - all.sum.on_time},
                           {"unanswered", all.sum.refused + all.sum.failed}});
    }
    return windows;
}

std::string service_facts(const RunCosts& costs, const ServiceSummary& service,
                          const Totals& totals) {
    const bool is_llm = service.is_language_model();
    std::vector<std::vector<std::string>> facts;
    if (!std::isnan(service.row.latency_target)) {
        facts.push_back(
            {"  on time",
             fmt::format("{} {}within {}, for a target of {}", percent(totals.all.on_time()),
                         is_llm ? "of first tokens " : "", duration(service.row.latency_target),
                         percent(service.row.on_time_target))});
    }
    // A batch's latencies are those of its own queue.
    if (service.row.batch_requests == 0) {
        facts.push_back({"  latency", latency_text(service.latencies) + " (measured)"});
    }
    if (!std::isnan(totals.all.accuracy())) {
        facts.push_back({"  accuracy",
                         fmt::format("{:.4g}, the mean over the answers", totals.all.accuracy())});
    }
    if (is_llm) {
        std::ranges::move(token_facts(costs, service), std::back_inserter(facts));
    } else {
        facts.push_back({"  per 1,000", unit_cost_text(totals.replicas, totals.thousands)});
    }
    TextTable table(facts.front());
    for (const auto& fact : facts | std::views::drop(1)) table.add(fact);
    return table.render();
}

}  // namespace

Json latency_fields(const LatencyHistogram& latencies) {
    Json fields = Json::object();
    for (const auto& [name, share] : percentiles) fields[name] = 1000 * latencies.quantile(share);
    return fields;
}

std::string latency_text(const LatencyHistogram& latencies) {
    std::vector<std::string> parts;
    parts.reserve(percentiles.size());
    for (const auto& [name, share] : percentiles) {
        parts.push_back(fmt::format("{} {}", name, duration(latencies.quantile(share))));
    }
    return fmt::to_string(fmt::join(parts, ", "));
}

Json unit_cost_fields(const Charge& charge, double units) {
    const Footprint footprint = charge.footprint();
    return {{"device_joules", charge.device_joules() / units},
            {"energy_source", name_of(charge.energy.total().source())},
            {"energy_kwh", footprint.energy_kwh / units},
            {"co2_kg", footprint.co2_kg / units},
            {"electricity_usd", footprint.electricity_usd / units},
            {"cloud_usd_low", charge.cloud.low_usd / units},
            {"cloud_usd_high", charge.cloud.high_usd / units}};
}

std::string unit_cost_text(const Charge& charge, double units) {
    const Footprint footprint = charge.footprint();
    return fmt::format(
        "{} ({}), {} CO2e; {} of electricity, or {} to {} of cloud rent",
        joules(charge.device_joules() / units), name_of(charge.energy.total().source()),
        mass(footprint.co2_kg / units), dollars(footprint.electricity_usd / units),
        dollars(charge.cloud.low_usd / units), dollars(charge.cloud.high_usd / units));
}

Json service_fields(const RunCosts& costs) {
    if (!costs.summary.service) return nullptr;
    const ServiceSummary& service = *costs.summary.service;
    const Totals totals(costs, service);
    const record::TrafficRow& sum = totals.all.sum;
    Json variants = Json::array();
    for (const auto& [name, tally] : totals.by_variant) {
        variants.push_back({{"name", name},
                            {"accuracy", tally.accuracy()},
                            {"answered", tally.sum.answered},
                            {"share", ratio(tally.sum.answered, sum.answered)},
                            {"on_time", tally.on_time()}});
    }
    Json plans = Json::array();
    for (const record::MixRow& row : service.mixes) {
        if (plans.empty() || plans.back()["time"] != row.time) {
            plans.push_back({{"time", row.time},
                             {"load", row.load},
                             {"carbon_g_per_kwh", row.intensity},
                             {"slots", row.slots}});
        }
        plans.back()["replicas"][row.variant] = row.replicas;
        plans.back()["shares"][row.variant] = row.share;
    }
    Json fields{{"name", service.row.name},
                {"protocol", service.is_language_model() ? "openai" : "open-inference"},
                {"address", service.row.address},
                {"failure", service.row.failure.empty() ? Json() : Json(service.row.failure)},
                {"qos_ms", 1000 * service.row.latency_target},
                {"on_time_target", service.row.on_time_target},
                {"dispatch", service.row.dispatch},
                {"order", service.row.order},
                {"requests", totals.all.offered()},
                {"answered", sum.answered},
                {"refused", sum.refused},
                {"failed", sum.failed},
                {"invalid", sum.invalid},
                {"abandoned", sum.abandoned},
                {"items", sum.items},
                {"on_time", totals.all.on_time()},
                {"latency_ms", latency_fields(service.latencies)},
                {"accuracy", totals.all.accuracy()},
                {"per_1000_requests", unit_cost_fields(totals.replicas, totals.thousands)},
                {"variants", std::move(variants)},
                {"plans", std::move(plans)},
                {"windows", window_fields(service)}};
    if (service.is_language_model()) fields.update(token_fields(costs, service));
    if (service.row.batch_requests > 0) {
        fields["batch"] = {{"requests", service.row.batch_requests},
                           {"done", service.row.batch_done},
                           {"errors", service.row.batch_errors}};
    }
    return fields;
}

std::string service_text(const RunCosts& costs) {
    if (!costs.summary.service) return "";
    const ServiceSummary& service = *costs.summary.service;
    const Totals totals(costs, service);
    const record::TrafficRow& sum = totals.all.sum;
    std::string text =
        fmt::format("The service \"{}\" answered {}; it refused {}, {} failed, and {} {}.\n",
                    service.row.name, counted(static_cast<std::size_t>(sum.answered), "request"),
                    sum.refused, sum.failed, sum.invalid,
                    !service.is_language_model() ? "broke the protocol"
                    : sum.invalid == 1           ? "was invalid"
                                                 : "were invalid");
    if (sum.abandoned > 0) {
        text += fmt::format("Clients left before the end of {} more.\n", sum.abandoned);
    }
    if (service.row.batch_requests > 0) {
        text += fmt::format("Its batch has {}.\n", batch_progress(service.row));
    }
    if (!service.row.failure.empty()) {
        text += fmt::format("It could not go on: {}\n", service.row.failure);
    }
    if (sum.answered == 0) return printable(text);

    text += service_facts(costs, service, totals) + token_table(costs, service);
    if (totals.by_variant.size() == 1) return printable(text);
    TextTable variants({"  variant", ">accuracy", ">answers", ">share", ">on time"});
    for (const auto& [name, tally] : totals.by_variant) {
        variants.add({"  " + name, fmt::format("{:.4g}", tally.accuracy()),
                      std::to_string(tally.sum.answered),
                      percent(ratio(tally.sum.answered, sum.answered)),
                      std::isnan(service.row.latency_target) ? "-" : percent(tally.on_time())});
    }
    return printable(text + "\n" + variants.render());
}

std::string service_as_json(const Report& report) {
    Json fields = service_fields(report.runs.front());
    fields.update(report_fields(report));
    return json_text(fields);
}

}  // namespace berth::analysis
