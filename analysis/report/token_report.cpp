#include "analysis/report/token_report.hpp"

#include <fmt/format.h>

#include "analysis/report/service_report.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

/// A replica's whole life counts, from loading its model to its idle hours.
struct TokenBill {
    record::TokenRow tokens;
    LatencyHistogram to_first;
    LatencyHistogram between;
    Charge charge;

    void add(const TokenSummary& group, const RunCosts& costs) {
        tokens.add(group.tokens);
        for (const auto& [seconds, streams] : group.to_first.buckets())
            to_first.add(seconds, streams);
        for (const auto& [seconds, streams] : group.between.buckets())
            between.add(seconds, streams);
        for (const JobId job : group.replicas) {
            if (costs.jobs.has(job)) charge += costs.jobs[job];
        }
    }

    [[nodiscard]] std::int64_t all_tokens() const {
        return tokens.prompt_tokens + tokens.completion_tokens;
    }
};

TokenBill whole_bill(const RunCosts& costs, const ServiceSummary& service) {
    TokenBill bill;
    for (const auto& [names, group] : service.tokens) bill.add(group, costs);
    return bill;
}

double millions(std::int64_t tokens) {
    return tokens > 0 ? static_cast<double>(tokens) / 1e6 : unknown;
}

Json bill_fields(const TokenBill& bill) {
    const record::TokenRow& tokens = bill.tokens;
    return {{"prompt_tokens", tokens.prompt_tokens},
            {"cached_tokens", tokens.cached_tokens},
            {"completion_tokens", tokens.completion_tokens},
            {"answers_with_estimated_tokens", tokens.estimated_answers},
            {"ttft_ms", latency_fields(bill.to_first)},
            {"between_tokens_ms", latency_fields(bill.between)},
            {"per_million_tokens", unit_cost_fields(bill.charge, millions(bill.all_tokens()))},
            {"per_million_completion_tokens",
             unit_cost_fields(bill.charge, millions(tokens.completion_tokens))}};
}

std::string median_of(const LatencyHistogram& times) {
    return times.count() > 0 ? duration(times.quantile(0.5)) : "-";
}

}  // namespace

Json token_fields(const RunCosts& costs, const ServiceSummary& service) {
    Json fields = bill_fields(whole_bill(costs, service));
    Json& groups = fields["by_variant_and_device"] = Json::array();
    for (const auto& [names, group] : service.tokens) {
        TokenBill bill;
        bill.add(group, costs);
        groups.push_back({{"variant", names.first},
                          {"device", names.second},
                          {"answered", bill.tokens.answers}});
        groups.back().update(bill_fields(bill));
    }
    return fields;
}

std::vector<std::vector<std::string>> token_facts(const RunCosts& costs,
                                                  const ServiceSummary& service) {
    const TokenBill bill = whole_bill(costs, service);
    const record::TokenRow& tokens = bill.tokens;
    const auto estimated = static_cast<std::size_t>(tokens.estimated_answers);
    std::vector<std::vector<std::string>> facts{
        {"  tokens", fmt::format("{} of prompts{} and {} of answers ({})", tokens.prompt_tokens,
                                 tokens.cached_tokens > 0
                                     ? fmt::format(", {} of them cached,", tokens.cached_tokens)
                                     : "",
                                 tokens.completion_tokens,
                                 estimated > 0 ? "estimated for " + counted(estimated, "answer")
                                               : "counted by the replicas")}};
    if (bill.to_first.count() > 0) {
        facts.push_back({"  first token", latency_text(bill.to_first) + " (measured)"});
    }
    if (bill.between.count() > 0) {
        facts.push_back({"  between tokens", latency_text(bill.between) + " (measured)"});
    }
    facts.push_back(
        {"  per million tokens", unit_cost_text(bill.charge, millions(bill.all_tokens()))});
    return facts;
}

std::string token_table(const RunCosts& costs, const ServiceSummary& service) {
    if (service.tokens.size() < 2) return "";
    TextTable table({"  variant", "device", ">prompt", ">output", ">first token", ">between",
                     ">energy", ">electricity", ">CO2e", "source"});
    for (const auto& [names, group] : service.tokens) {
        TokenBill bill;
        bill.add(group, costs);
        const double units = millions(bill.all_tokens());
        const Footprint footprint = bill.charge.footprint();
        const auto if_any = [&](const std::string& text) {
            return bill.all_tokens() > 0 ? text : "-";
        };
        table.add({"  " + names.first, names.second, std::to_string(bill.tokens.prompt_tokens),
                   std::to_string(bill.tokens.completion_tokens), median_of(bill.to_first),
                   median_of(bill.between), if_any(joules(bill.charge.device_joules() / units)),
                   if_any(dollars(footprint.electricity_usd / units)),
                   if_any(mass(footprint.co2_kg / units)),
                   std::string(name_of(bill.charge.energy.total().source()))});
    }
    return "\n  Tokens, their median times, and the cost of a million:\n" + table.render();
}

}  // namespace berth::analysis
