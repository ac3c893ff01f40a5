#include "runtime/engine/budget_guard.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "analysis/costs/run_costs.hpp"
#include "analysis/text/words.hpp"
#include "base/errors.hpp"
#include "record/rows/slot_row.hpp"

namespace berth::runtime {
namespace {

constexpr Seconds counting_period = 0.05;

bool depends_on_energy(const Allowance& allowance) {
    return allowance.currency != Currency::cloud_usd;
}

std::string describe(const Allowance& allowance) {
    switch (allowance.currency) {
        case Currency::kwh: return analysis::rounded(allowance.amount) + " kWh";
        case Currency::electricity_usd:
            return analysis::dollars(allowance.amount) + " of electricity";
        case Currency::cloud_usd: return analysis::dollars(allowance.amount) + " of cloud rent";
        case Currency::co2_kg: break;
    }
    return analysis::mass(allowance.amount) + " CO2e";
}

double rent_of(const Cluster& cluster, const analysis::Pricing& pricing) {
    double usd = 0;
    for (const SlotId slot : cluster.slots.ids()) {
        usd +=
            analysis::hourly_rent(record::slot_row(cluster, slot), pricing.cloud_prices).high_usd;
    }
    return usd;
}

std::string why_it_is_unknown(const Allowance& allowance, bool is_energy_known) {
    if (!depends_on_energy(allowance)) {
        return "a device has no price; give --cloud-prices a table that has one";
    }
    if (!is_energy_known) {
        return "some energy of an earlier leg can be neither read nor estimated; go on with "
               "--budget none, and perhaps one of cloud rent";
    }
    return "the file of rates does not cover the run; give one that does, or --carbon-fallback";
}

[[noreturn]] void refuse_budget(const Allowance& allowance, std::string_view why) {
    throw InputError(
        fmt::format("the budget of {} cannot be kept, as {}", describe(allowance), why));
}

/// The most of a leg's spending that a kill can lose.
constexpr Seconds spending_period = 1;

Allowance allowance_of(const record::BudgetRow& limit) {
    return {limit.currency, limit.limit};
}

/// An earlier leg's option goes on winning over the file, until the file says something new.
std::map<Currency, record::BudgetRow> limits_for_leg(
    const BudgetSpec& spec, const std::vector<record::BudgetRow>& earlier) {
    std::map<Currency, record::BudgetRow> limits;
    for (const record::BudgetRow& row : earlier) limits[row.currency] = row;
    const auto set = [&](const Allowance& allowance, record::Origin origin) {
        record::BudgetRow& row = limits[allowance.currency];
        row.currency = allowance.currency;
        row.limit = allowance.amount;
        row.origin = origin;
    };
    for (const Allowance& allowance : spec.from_file) {
        record::BudgetRow& row = limits[allowance.currency];
        const bool is_new = std::exchange(row.file_limit, allowance.amount) != allowance.amount;
        if (is_new || row.origin == record::Origin::file) set(allowance, record::Origin::file);
    }
    // A file that still has a budget gives it again to the next leg.
    if (spec.lifts_all) {
        for (const auto& [currency, row] : limits) set({currency, never}, record::Origin::file);
    }
    for (const Allowance& allowance : spec.from_options) set(allowance, record::Origin::option);
    return limits;
}

}  // namespace

std::vector<std::string> spent_budgets(const BudgetSpec& spec, const record::RunState& past) {
    std::vector<std::string> warnings;
    for (const auto& [currency, limit] : limits_for_leg(spec, past.budgets)) {
        if (limit.spent >= limit.limit) {
            warnings.push_back(fmt::format(
                "the budget of {} is spent, so no job would start; give a larger --budget, or none",
                describe(allowance_of(limit))));
        }
    }
    return warnings;
}

BudgetGuard::BudgetGuard(const BudgetSpec& spec, const ControllerContext& context)
    : this_leg_({}, rent_of(context.cluster, context.pricing), context.now) {
    for (auto [currency, row] : limits_for_leg(spec, context.past.budgets)) {
        if (row.limit == never) row.spent = unknown;
        (row.limit == never ? lifted_ : limits_).push_back(row);
    }
    const record::RunRow* last_leg = context.past.last_leg();
    if (limits_.empty() && lifted_.empty() && !spec.lifts_all && last_leg != nullptr &&
        last_leg->stop_reason == record::StopReason::budget) {
        context.notify(
            warning("the run stopped for a budget that its record does not hold, and now goes on "
                    "with none"));
    }
    add_up_earlier_legs(context);
    for (const record::BudgetRow& limit : limits_) {
        const auto& given =
            limit.origin == record::Origin::option ? spec.from_options : spec.from_file;
        if (std::ranges::count(given, limit.currency, &Allowance::currency) > 0) continue;
        context.notify({fmt::format(
            "the run keeps its budget of {}; --budget changes it, and --budget none lifts it",
            describe(allowance_of(limit)))});
    }

    const Spending at_the_start{context.pricing.tariff.footprint_of(0, {context.now, context.now})};
    for (const record::BudgetRow& limit : limits_) {
        const Allowance allowance = allowance_of(limit);
        if (std::isnan(up_to(context.now, limit).spent + at_the_start.in(limit.currency))) {
            refuse_budget(allowance, why_it_is_unknown(allowance, is_earlier_energy_known_));
        }
        if (ledger_ || !depends_on_energy(allowance)) continue;
        if (const auto gpu = analysis::unmeterable_gpu(context.cluster)) {
            refuse_budget(allowance, *gpu +
                                         "; leave that GPU out, or give a budget of cloud rent or "
                                         "a --time-limit instead");
        }
        ledger_.emplace(context.pricing.tariff, context.cluster,
                        analysis::LiveLedger::Detail::total);
    }
}

void BudgetGuard::add_up_earlier_legs(const ControllerContext& context) {
    const auto lacks_total = [](const record::BudgetRow& limit) { return std::isnan(limit.spent); };
    if (std::ranges::none_of(limits_, lacks_total)) return;
    Spending spent;
    Seconds missing = 0;
    if (!context.past.legs.empty()) {
        const analysis::RunCosts costs =
            analysis::costs_of(record::RecordReader(context.folder.root), {},
                               analysis::power_limits_of(context.cluster));
        spent = {costs.total.energy.footprint, costs.total.cloud.high_usd};
        spent.footprint += costs.energy.missing_estimate;
        missing = costs.total.energy.total().missing_seconds;
        is_earlier_energy_known_ = !std::isnan(spent.footprint.energy_kwh);
    }
    for (record::BudgetRow& limit : limits_) {
        if (!lacks_total(limit)) continue;
        limit.spent = spent.in(limit.currency);
        limit.estimated_seconds = missing;
    }
}

std::vector<record::Row> BudgetGuard::opening_rows() {
    std::vector<record::Row> rows(limits_.begin(), limits_.end());
    rows.insert(rows.end(), lifted_.begin(), lifted_.end());
    return rows;
}

void BudgetGuard::on_row(const record::Row& row) {
    if (ledger_) ledger_->add(row);
}

Commands BudgetGuard::step(Time now, std::span<const RunEvent> events) {
    const bool is_last = !events.empty() && std::holds_alternative<LegEnded>(events.back());
    if (limits_.empty() || (now < count_at_ && !is_last)) return {};
    count_at_ = now + counting_period;
    count_energy(is_last ? never : now);

    Commands commands;
    const bool records = now >= record_at_ || is_last;
    if (records) record_at_ = now + spending_period;
    for (const record::BudgetRow& limit : limits_) {
        const record::BudgetRow row = up_to(now, limit);
        if (records) commands.emplace_back(row);
        if (row.spent < row.limit || is_last || std::exchange(has_stopped_, true)) continue;
        commands.emplace_back(Stop{
            record::StopReason::budget,
            fmt::format("the budget of {} {}", describe(allowance_of(row)), what_became_of(row))});
    }
    return commands;
}

void BudgetGuard::count_energy(Time until) {
    if (!ledger_) return;
    const Footprint added = ledger_->settle(until);
    this_leg_.add({added.times(ledger_->fault() ? unknown : 1)});
}

record::BudgetRow BudgetGuard::up_to(Time now, record::BudgetRow limit) const {
    limit.spent += this_leg_.spent_by(now).in(limit.currency);
    if (ledger_) limit.estimated_seconds += ledger_->estimated_seconds();
    return limit;
}

std::string BudgetGuard::what_became_of(const record::BudgetRow& limit) const {
    if (!ledger_ || !depends_on_energy(allowance_of(limit))) return "was spent";
    if (const auto& fault = ledger_->fault()) return "could not be kept, as " + *fault;
    if (std::isnan(limit.spent)) return "could not be kept past the end of the file of rates";
    if (limit.estimated_seconds <= 0) return "was spent";
    return fmt::format("was spent, with energy estimated for {} of missing readings",
                       analysis::duration(limit.estimated_seconds));
}

}  // namespace berth::runtime
