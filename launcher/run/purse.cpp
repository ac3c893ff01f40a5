#include "launcher/run/purse.hpp"

#include <cmath>

#include <fmt/format.h>

#include "launcher/output/words.hpp"
#include "launcher/report/bill.hpp"
#include "runtime/base/errors.hpp"
#include "runtime/coordinator/describe.hpp"

namespace berth {
namespace {

std::string describe(const Allowance& allowance) {
    switch (allowance.currency) {
        case Currency::kwh: return rounded(allowance.amount) + " kWh";
        case Currency::electricity_usd: return dollars(allowance.amount) + " of electricity";
        case Currency::cloud_usd: return dollars(allowance.amount) + " of cloud rent";
        case Currency::co2_kg: break;
    }
    return mass(allowance.amount) + " CO2e";
}

double rent_of(const Cluster& cluster, const Pricing& pricing) {
    double usd = 0;
    for (const SlotId slot : cluster.slots.ids()) {
        usd += hourly_rent(slot_row(cluster, slot), pricing.cloud_prices).high_usd;
    }
    return usd;
}

Spending spent_in(const std::filesystem::path& folder, const Site& site) {
    const Charge total = make_bill(RecordReader(folder), site).total;
    return {total.energy.footprint, total.cloud.high_usd};
}

}  // namespace

Purse::Purse(const std::vector<Allowance>& allowances, const Site& site, const Pricing& pricing,
             const Cluster& cluster, const std::optional<std::filesystem::path>& earlier, Time now)
    : budget_(allowances, pricing.tariff, rent_of(cluster, pricing), now,
              earlier && !allowances.empty() ? spent_in(*earlier, site) : Spending{}) {
    Spending spent = budget_.spent_by(now);
    spent.footprint += pricing.tariff.footprint_of(0, {now, now});
    for (const Allowance& allowance : allowances) {
        if (!std::isnan(spent.in(allowance.currency))) continue;
        throw InputError(
            fmt::format("the budget of {} cannot be kept, as {}", describe(allowance),
                        allowance.currency == Currency::cloud_usd
                            ? "a device has no price; give --cloud-prices a table that has one"
                            : "the file of rates does not cover the run; give one that does, or "
                              "--carbon-fallback"));
    }
}

void Purse::add(const Row& row) {
    const auto* reading = std::get_if<EnergyRow>(&row);
    if (reading == nullptr || reading->source == ReadingSource::missing) return;
    budget_.add(to_joules(reading->microjoules), {reading->start, reading->end});
}

std::optional<std::string> Purse::reason_to_stop(Time now) const {
    const std::optional<Allowance> allowance = budget_.exhausted(now);
    if (!allowance) return std::nullopt;
    const bool is_known = !std::isnan(budget_.spent_by(now).in(allowance->currency));
    return fmt::format(
        "the budget of {} {}", describe(*allowance),
        is_known ? "was spent" : "could not be kept past the end of the file of rates");
}

bool stopped_for_its_budget(const RunRow& leg) {
    return leg.note.find("because the budget of ") != std::string::npos;
}

}  // namespace berth
