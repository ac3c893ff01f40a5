#include "launcher/run/purse.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/costs/run_costs.hpp"
#include "analysis/text/words.hpp"
#include "base/errors.hpp"
#include "record/rows/slot_row.hpp"

namespace berth::launcher {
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

std::string why_it_is_unknown(const Allowance& allowance, const Spending& spent) {
    if (!depends_on_energy(allowance)) {
        return "a device has no price; give --cloud-prices a table that has one";
    }
    if (std::isnan(spent.footprint.energy_kwh)) {
        return "some energy of an earlier leg can be neither read nor estimated; go on without "
               "that budget, or with one of cloud rent";
    }
    return "the file of rates does not cover the run; give one that does, or --carbon-fallback";
}

[[noreturn]] void refuse_budget(const Allowance& allowance, std::string_view why) {
    throw InputError(
        fmt::format("the budget of {} cannot be kept, as {}", describe(allowance), why));
}

}  // namespace

Purse::Purse(const std::vector<Allowance>& allowances, const analysis::Site& site,
             const analysis::Pricing& pricing, const Cluster& cluster,
             const std::optional<std::filesystem::path>& earlier, Time now)
    : budget_(allowances, rent_of(cluster, pricing), now) {
    if (earlier && !allowances.empty()) {
        const analysis::RunCosts costs = analysis::costs_of(record::RecordReader(*earlier), site,
                                                            analysis::power_limits_of(cluster));
        budget_.add({costs.total.energy.footprint, costs.total.cloud.high_usd});
        budget_.add({costs.energy.missing_estimate});
        missed_earlier_ = costs.total.energy.total().missing_seconds;
    }
    Spending spent = budget_.spent_by(now);
    spent.footprint += pricing.tariff.footprint_of(0, {now, now});
    for (const Allowance& allowance : allowances) {
        if (std::isnan(spent.in(allowance.currency))) {
            refuse_budget(allowance, why_it_is_unknown(allowance, spent));
        }
    }

    const auto metered = std::ranges::find_if(allowances, depends_on_energy);
    if (metered == allowances.end()) return;
    if (const auto gpu = analysis::unmeterable_gpu(cluster)) {
        refuse_budget(
            *metered,
            *gpu +
                "; leave that GPU out, or give a budget of cloud rent or a --time-limit instead");
    }
    ledger_.emplace(pricing.tariff, cluster, analysis::LiveLedger::Detail::total);
}

void Purse::add(const record::Row& row) {
    if (ledger_) ledger_->add(row);
}

std::optional<std::string> Purse::reason_to_stop(Time now) {
    if (ledger_ && now >= settle_at_) {
        settle_at_ = now + counting_period;
        const Footprint added = ledger_->settle(now);
        budget_.add({added.times(ledger_->fault() ? unknown : 1)});
    }
    const std::optional<Allowance> allowance = budget_.exhausted(now);
    if (!allowance) return std::nullopt;
    return fmt::format("the budget of {} {}", describe(*allowance),
                       what_became_of(*allowance, now));
}

std::string Purse::what_became_of(const Allowance& allowance, Time now) const {
    if (!ledger_ || !depends_on_energy(allowance)) return "was spent";
    if (const auto& fault = ledger_->fault()) return "could not be kept, as " + *fault;
    if (std::isnan(budget_.spent_by(now).in(allowance.currency))) {
        return "could not be kept past the end of the file of rates";
    }
    const Seconds missed = missed_earlier_ + ledger_->estimated_seconds();
    if (missed <= 0) return "was spent";
    return fmt::format("was spent, with energy estimated for {} of missing readings",
                       analysis::duration(missed));
}

bool stopped_for_its_budget(const record::RunRow& leg) {
    return leg.note.find("because the budget of ") != std::string::npos;
}

}  // namespace berth::launcher
