#include "policies/accounting/footprint.hpp"

#include "policies/cluster/cluster.hpp"

namespace berth {

Footprint& Footprint::operator+=(const Footprint& other) {
    energy_kwh += other.energy_kwh;
    co2_kg += other.co2_kg;
    electricity_usd += other.electricity_usd;
    return *this;
}

CloudCost& CloudCost::operator+=(const CloudCost& other) {
    low_usd += other.low_usd;
    high_usd += other.high_usd;
    return *this;
}

Footprint footprint_of(double device_joules, const Tariff& tariff) {
    const double kwh = tariff.pue * device_joules / joules_per_kwh;
    return {kwh, kwh * tariff.grams_co2_per_kwh / 1000, kwh * tariff.usd_per_kwh};
}

CloudCost CloudPrice::of(Seconds device_seconds) const {
    const double hours = device_seconds / 3600;
    return {hours * per_hour.low_usd, hours * per_hour.high_usd};
}

const CloudPrice* find_price(std::span<const CloudPrice> prices, std::string_view device) {
    const CloudPrice* best = nullptr;
    for (const CloudPrice& price : prices) {
        if (!names_device(price.device, device)) continue;
        if (best == nullptr || price.device.size() > best->device.size()) best = &price;
    }
    return best;
}

}  // namespace berth
