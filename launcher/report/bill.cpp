#include "launcher/report/bill.hpp"

#include <chrono>
#include <set>

#include <fmt/format.h>

#include "launcher/report/meter_notes.hpp"

namespace berth {
namespace {

constexpr std::string_view cpu_price_name = "CPU thread";

int year_of(Time time) {
    using namespace std::chrono;
    const sys_seconds moment{seconds{static_cast<std::int64_t>(time)}};
    return static_cast<int>(year_month_day{floor<days>(moment)}.year());
}

template <typename T>
struct Chosen {
    T value;
    std::string origin;
};

template <typename T>
Chosen<T> choose(const std::optional<T>& flag, const std::optional<T>& site, T fallback,
                 const char* about_fallback) {
    if (flag) return {*flag, "from the command line"};
    if (site) return {*site, "from [site]"};
    return {std::move(fallback), about_fallback};
}

void choose_tariff(const Site& site, const Site& overrides, Bill& bill) {
    const auto pue =
        choose(overrides.pue, site.pue, default_pue, "the default, from Strubell et al. 2019");
    const auto price = choose(overrides.electricity_usd_per_kwh, site.electricity_usd_per_kwh,
                              default_usd_per_kwh, "the default, from Strubell et al. 2019");
    const auto carbon =
        choose(overrides.carbon, site.carbon, std::string(default_carbon), "the default");
    const GridIntensity grid = grid_intensity(carbon.value, year_of(bill.summary.run.start));
    bill.tariff = {pue.value, grid.grams_per_kwh, price.value};
    bill.assumptions = {
        {"method",
         "kWh = PUE x device joules / 3,600,000, and CO2e and electricity follow from kWh "
         "(Strubell et al. 2019)"},
        {"PUE", fmt::format("{} ({})", pue.value, pue.origin)},
        {"carbon", fmt::format("{:.6g} g CO2e/kWh ({}{}{})", grid.grams_per_kwh, carbon.origin,
                               grid.basis.empty() ? "" : ": ", grid.basis)},
        {"electricity", fmt::format("${} a kWh ({})", price.value, price.origin)}};
}

/// What an hour of each slot would cost to rent.
class SlotPrices {
public:
    SlotPrices(const IdVector<SlotId, SlotRow>& slots, const std::vector<CloudPrice>& prices) {
        for (const SlotRow& slot : slots) {
            const std::string_view device =
                slot.is_gpu() ? std::string_view(slot.device) : cpu_price_name;
            const CloudPrice* price = find_price(prices, device);
            if (price == nullptr) {
                notes_.insert(fmt::format(
                    "no price for {}; [site] cloud_prices takes a table that has one", device));
                rates_.add(std::nullopt);
                continue;
            }
            notes_.insert(fmt::format("{} at ${} to ${} an hour ({})", price->device,
                                      price->per_hour.low_usd, price->per_hour.high_usd,
                                      price->basis));
            rates_.add(Rate{*price, slot.is_gpu() ? slot.board_share : slot.cpu_threads});
        }
    }

    [[nodiscard]] std::optional<CloudCost> of(
        const std::vector<std::pair<SlotId, Interval>>& holdings) const {
        CloudCost sum;
        for (const auto& [slot, interval] : holdings) {
            const std::optional<Rate>& rate = rates_[slot];
            if (!rate) return std::nullopt;
            sum += rate->price.of(rate->devices * interval.length());
        }
        return sum;
    }

    [[nodiscard]] const std::set<std::string>& notes() const { return notes_; }

private:
    struct Rate {
        CloudPrice price;
        double devices = 1;
    };

    IdVector<SlotId, std::optional<Rate>> rates_;
    std::set<std::string> notes_;
};

}  // namespace

Charge& Charge::operator+=(const Charge& other) {
    seconds += other.seconds;
    energy += other.energy;
    footprint += other.footprint;
    if (cloud && other.cloud) {
        *cloud += *other.cloud;
    } else {
        cloud.reset();
    }
    return *this;
}

Bill make_bill(RunSummary summary, const Site& overrides) {
    Bill bill{.summary = std::move(summary)};
    const RunSummary& run = bill.summary;
    const Site site = Site::from_rows(run.site);
    choose_tariff(site, overrides, bill);
    const SlotPrices prices(run.slots, site.cloud_prices());
    const auto charge = [&](Seconds seconds, const Account& energy,
                            std::optional<CloudCost> cloud) {
        return Charge{seconds, energy, footprint_of(to_joules(energy.total().total()), bill.tariff),
                      cloud};
    };

    for (const JobSummary& job : run.jobs) {
        bill.jobs.add(charge(job.seconds, job.energy, prices.of(job.holdings)));
    }
    Account idle = run.unallocated;
    bill.idle = charge(0, idle += run.other, std::nullopt);
    std::vector<std::pair<SlotId, Interval>> everything;
    for (const SlotId slot : run.slots.ids()) {
        everything.emplace_back(slot, Interval{run.run.start, run.run.end});
    }
    bill.total = charge(run.seconds(), run.total, prices.of(everything));

    for (const std::string& note : prices.notes()) bill.assumptions.push_back({"cloud", note});
    bill.assumptions.push_back({"cloud",
                                "pre-emptible to on-demand, instead of electricity; the total "
                                "rents every slot for the whole run"});
    for (Assumption& note : meter_notes(run)) bill.assumptions.push_back(std::move(note));
    return bill;
}

Charge sum_over(std::span<const Bill> bills, Charge Bill::* part) {
    Charge sum = bills.front().*part;
    for (const Bill& bill : bills.subspan(1)) sum += bill.*part;
    return sum;
}

}  // namespace berth
