#include <array>
#include <cmath>

#include <gmock/gmock.h>

#include "policies/accounting/budget.hpp"
#include "policies/accounting/ledger.hpp"
#include "tests/support/clusters.hpp"

namespace berth::testing {
namespace {

using ::testing::ElementsAre;

constexpr Microjoules joule = 1'000'000;

constexpr Microjoules kwh = 3'600'000 * joule;

const Tariff& flat() {
    static const Tariff tariff;
    return tariff;
}

/// One step an hour, from 0.
Rate hourly(const std::vector<double>& values, std::optional<double> fallback = std::nullopt) {
    std::vector<Rate::Step> steps;
    steps.reserve(values.size());
    for (Time start = 0; const double value : values) {
        steps.push_back({{start, start + hour}, value});
        start += hour;
    }
    return {steps, fallback};
}

TEST(Footprint, FollowsStrubellsFormula) {
    const Tariff tariff{1.58, Rate(0.954 * grams_per_pound), Rate(0.12)};

    const Footprint footprint = tariff.footprint_of(1120 * 10 * hour, {0, 10 * hour});

    EXPECT_NEAR(footprint.energy_kwh, 17.696, 1e-9);
    EXPECT_NEAR(footprint.co2_kg, 7.65754, 1e-5);
    EXPECT_NEAR(footprint.electricity_usd, 2.1235, 1e-4);
}

TEST(Footprint, InAGapIsUnknownUnlessThereIsAFallback) {
    const auto over_two_hours = [](std::optional<double> fallback) {
        return Tariff{1, hourly({100}, fallback)}.footprint_of(2 * joules_per_kwh, {0, 2 * hour});
    };

    EXPECT_TRUE(std::isnan(over_two_hours(std::nullopt).co2_kg));
    EXPECT_DOUBLE_EQ(over_two_hours(300).co2_kg, 0.4);
    EXPECT_DOUBLE_EQ(over_two_hours(300).fallback_kwh, 1);
}

TEST(Rate, TheBestStartIsTheEarliestOfTheCleanestAndNeverInAGap) {
    EXPECT_EQ(hourly({5, 1, 1, 1, 5}).best_start({0, 9 * hour}, 2 * hour), hour);
    EXPECT_EQ(hourly({5, 2, 1, 9}).best_start({0, 9 * hour}, 1.5 * hour), 1.5 * hour);
    EXPECT_EQ(hourly({5, 1}).best_start({0, 9 * hour}, 3 * hour), std::nullopt);
}

TEST(RateProperty, NoStartBeatsTheBest) {
    for (unsigned seed = 0; seed < 100; ++seed) {
        Dice dice(seed);
        std::vector<double> values(12);
        for (double& value : values) value = dice.real(0, 500);
        const Rate rate = hourly(values);
        const Seconds length = dice.real(0.1, 4) * hour;
        const Time best = rate.best_start({600, 7.7 * hour}, length).value_or(never);
        for (int trial = 0; trial < 100; ++trial) {
            const Time start = dice.real(600, 7.7 * hour);
            ASSERT_LE(rate.integral({best, best + length}),
                      rate.integral({start, start + length}) * (1 + 1e-8));
        }
    }
}

TEST(Embodied, IsSpreadOverTheHardwaresLifeAsForBloom) {
    const Embodied a100{150, 6 * seconds_per_year, 0.85};

    EXPECT_NEAR(a100.kg_for(1'082'990 * hour), 3636, 0.5);
}

TEST(Budget, CountsEarlierLegsAndRent) {
    Budget budget({{Currency::kwh, 3}, {Currency::cloud_usd, 10}}, {2, Rate(100)}, 4, 0,
                  {.footprint = {.energy_kwh = 0.5}, .cloud_usd = 2});
    budget.add(joules_per_kwh, {0, hour});

    EXPECT_FALSE(budget.exhausted(1.9 * hour));
    EXPECT_EQ(budget.exhausted(2 * hour).value_or(Allowance{}).currency, Currency::cloud_usd);
    budget.add(0.3 * joules_per_kwh, {hour, 2 * hour});
    EXPECT_EQ(budget.exhausted(0).value_or(Allowance{}).amount, 3);
}

TEST(FindPrice, TakesTheMostExactNameAndNeverGuesses) {
    const std::vector<CloudPrice> prices{{"A100"}, {"A100 80GB"}, {"L4"}};

    EXPECT_EQ(find_price(prices, "NVIDIA A100-SXM4-80GB"), &prices[1]);
    EXPECT_EQ(find_price(prices, "NVIDIA A100-SXM4-40GB"), prices.data());
    EXPECT_EQ(find_price(prices, "NVIDIA L40S"), nullptr);
}

TEST(WrappedDifference, CountsThroughTheWrap) {
    EXPECT_EQ(wrapped_difference(262'143'000'000, 671'150, 262'143'328'850), joule);
}

TEST(Splitter, GivesTheRemainderToTheFirstOnATie) {
    const std::vector thirds(3, Claim{1.0 / 3});

    EXPECT_THAT(Splitter().by_reservation(100, thirds).claims, ElementsAre(34, 33, 33));
}

TEST(Splitter, IdlePowerFollowsReservationAndTheRestFollowsCpuTime) {
    const std::array claims{Claim{8.0 / 16, 60}, Claim{4.0 / 16, 20}};

    const Split split = Splitter().by_activity(2000 * joule, 500 * joule, 100, claims);

    EXPECT_THAT(split.claims, ElementsAre(1150 * joule, 425 * joule));
    EXPECT_EQ(split.other, 300 * joule);
    EXPECT_EQ(split.unallocated, 125 * joule);
}

Ledger one_gpu_held(Interval interval, const Tariff& tariff = flat()) {
    return {IdVector<MeterId, MeterScope>(1, {.is_gpu = true, .shares = {{SlotId{0}, 1}}}),
            1,
            {{SlotId{0}, interval}},
            tariff};
}

TEST(Ledger, CutsAReadingWhereAJobStartsAndEnds) {
    Ledger ledger = one_gpu_held({2, 6});

    ledger.charge({MeterId{0}, {0, 10}, 1000 * joule, ReadingSource::counter});

    EXPECT_EQ(ledger.accounts()[0].gpu.measured, 400 * joule);
    EXPECT_EQ(ledger.unallocated().gpu.measured, 600 * joule);
}

TEST(Ledger, WeighsIntensityByEnergyAndNotByTime) {
    const Tariff tariff{1.2, hourly({100, 500})};
    Ledger ledger = one_gpu_held({0, 2 * hour}, tariff);

    ledger.charge({MeterId{0}, {0, hour}, 3 * kwh, ReadingSource::counter});
    ledger.charge({MeterId{0}, {hour, 2 * hour}, kwh, ReadingSource::counter});

    EXPECT_DOUBLE_EQ(ledger.accounts()[0].footprint.co2_kg, 0.96);
}

TEST(Ledger, PricesAJobAtItsOwnHourWithinOneReading) {
    const Tariff tariff{1, hourly({100, 500})};
    Ledger ledger = one_gpu_held({hour, 2 * hour}, tariff);

    ledger.charge({MeterId{0}, {0, 2 * hour}, 2 * kwh, ReadingSource::counter});

    EXPECT_DOUBLE_EQ(ledger.accounts()[0].footprint.co2_kg, 0.5);
    EXPECT_DOUBLE_EQ(ledger.unallocated().footprint.co2_kg, 0.1);
}

TEST(Ledger, AMissingReadingIsNeverASilentZero) {
    Ledger ledger = one_gpu_held({2, 6});

    ledger.charge({MeterId{0}, {0, 10}, 0, ReadingSource::missing});

    EXPECT_TRUE(ledger.accounts()[0].total().is_unknown());
    EXPECT_EQ(ledger.accounts()[0].total().source(), EnergySource::missing);
}

/// A shared GPU, a processor and the rest of a node, under two slots with jobs coming and going.
class RandomNode {
public:
    explicit RandomNode(unsigned seed) : dice_(seed) {
        for (const SlotId slot : slots({0, 1})) {
            for (Time now = dice_.real(0, 1); now < 20;) {
                holdings_.push_back({slot, {now, now + dice_.real(0.01, 4)}});
                now = holdings_.back().interval.end + (dice_.one_in(2) ? 0 : dice_.real(0, 2));
            }
        }
    }

    /// All that was charged, to ranks or not.
    Account charge_everything() {
        Ledger ledger(meters_, 2, holdings_, tariff_);
        for (const auto& [slot, held] : holdings_) ledger.add_cpu_use(slot, held, dice_.real(0, 8));
        for (const MeterId meter : meters_.ids()) read(meter, ledger);

        std::vector<Account> accounts = ledger.accounts();
        accounts.insert(accounts.end(), {ledger.unallocated(), ledger.other()});
        Account sum;
        for (const Account& account : accounts) {
            EXPECT_GE(std::min(account.gpu.total(), account.host.total()), 0);
            sum += account;
        }
        return sum;
    }

    Microjoules drawn = 0;  ///< While a meter was read.
    Seconds unread = 0;
    double co2_kg = 0;

private:
    /// From a counter that wraps every few readings.
    void read(MeterId meter, Ledger& ledger) {
        constexpr Microjoules range = 2000 * joule;
        Microjoules counter = 0;
        for (Interval interval; interval.end < 22;) {
            interval = {interval.end, interval.end + dice_.real(0.1, 3)};
            const Microjoules energy = dice_.between(0, 700'000'000);
            const Microjoules before = std::exchange(counter, (counter + energy) % range);
            if (dice_.one_in(6)) {
                ledger.charge({meter, interval, 0, ReadingSource::missing});
                unread += interval.length();
                continue;
            }
            ledger.charge({meter, interval, wrapped_difference(before, counter, range),
                           ReadingSource::counter, dice_.real(0, 4)});
            drawn += energy;
            co2_kg += tariff_.footprint_of(to_joules(energy), interval).co2_kg;
        }
    }

    Dice dice_;
    Tariff tariff_{1.3, Rate({{{0, 7.3}, 100}, {{7.3, 8}, 900}, {{12, 15}, 0}}, 250)};
    IdVector<MeterId, MeterScope> meters_{{
        {.is_gpu = true, .shares = {{SlotId{0}, 3.0 / 7}, {SlotId{1}, 4.0 / 7}}},
        {.follows_cpu_time = true,
         .idle_watts = dice_.real(0, 200),
         .shares = {{SlotId{0}, 0.25}, {SlotId{1}, 0.75}}},
        {.shares = {{SlotId{0}, 0.1}, {SlotId{1}, 0.3}}},
    }};
    std::vector<Holding> holdings_;
};

TEST(LedgerProperty, RanksPlusIdleEqualTheMetersThroughOverlapsWrapsAndMissedReadings) {
    for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        RandomNode node(seed);

        const Account charged = node.charge_everything();

        EXPECT_EQ(charged.total().total(), node.drawn);
        EXPECT_NEAR(charged.total().missing_seconds, node.unread, 1e-6);
        EXPECT_NEAR(charged.footprint.co2_kg, node.co2_kg, 1e-9);
    }
}

}  // namespace
}  // namespace berth::testing
