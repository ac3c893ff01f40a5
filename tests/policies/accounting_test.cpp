#include <array>
#include <cmath>

#include <gmock/gmock.h>

#include "policies/accounting/budget.hpp"
#include "policies/accounting/gap_filler.hpp"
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
    const Tariff tariff{2, Rate(100)};
    Budget budget({{Currency::kwh, 3}, {Currency::cloud_usd, 10}}, 4, 0);
    budget.add({.footprint = {.energy_kwh = 0.5}, .cloud_usd = 2});
    budget.add({tariff.footprint_of(joules_per_kwh, {0, hour})});

    EXPECT_FALSE(budget.exhausted(1.9 * hour));
    EXPECT_EQ(budget.exhausted(2 * hour).value_or(Allowance{}).currency, Currency::cloud_usd);
    budget.add({tariff.footprint_of(0.3 * joules_per_kwh, {hour, 2 * hour})});
    EXPECT_EQ(budget.exhausted(0).value_or(Allowance{}).amount, 3);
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

TEST(Ledger, DividesASharedGpuByTheFractionsAskedForAndGivesALoneTenantAllOfIt) {
    Ledger ledger(IdVector<MeterId, MeterScope>(1, {.is_gpu = true, .shares = {{SlotId{0}, 1}}}), 1,
                  {{SlotId{0}, {0, 8}, JobId{0}, 0.25}, {SlotId{0}, {5, 8}, JobId{1}, 0.5}},
                  flat());

    ledger.charge({MeterId{0}, {0, 5}, 500 * joule, ReadingSource::counter});
    ledger.charge({MeterId{0}, {5, 10}, 1000 * joule, ReadingSource::counter});

    EXPECT_EQ(ledger.accounts()[0].gpu.measured, 500 * joule);
    EXPECT_EQ(ledger.accounts()[0].gpu.estimated, 200 * joule);
    EXPECT_EQ(ledger.accounts()[1].gpu.estimated, 400 * joule);
    EXPECT_EQ(ledger.unallocated().gpu.measured, 400 * joule);
    EXPECT_EQ(ledger.divided(), 600 * joule);
}

TEST(Ledger, ChargesEachTenantForItsOwnCpuTimeInWhateverOrderThatIsReported) {
    const MeterScope meter{.follows_cpu_time = true, .idle_watts = 10, .shares = {{SlotId{0}, 1}}};
    Ledger ledger(IdVector<MeterId, MeterScope>(1, meter), 1,
                  {{SlotId{0}, {0, 20}, JobId{0}}, {SlotId{0}, {0, 20}, JobId{1}}}, flat());
    ledger.add_cpu_use(SlotId{0}, {0, 20}, 12, JobId{0});
    ledger.add_cpu_use(SlotId{0}, {11, 12}, 1, JobId{1});
    ledger.add_cpu_use(SlotId{0}, {1, 2}, 1, JobId{1});
    ledger.add_cpu_use(SlotId{0}, {2, 4}, 2);

    ledger.charge({MeterId{0}, {0, 10}, 1000 * joule, ReadingSource::counter, 9});

    EXPECT_EQ(ledger.accounts()[0].host.measured, (50 + 700) * joule);
    EXPECT_EQ(ledger.accounts()[1].host.measured, (50 + 200) * joule);
}

/// What a holding has of an interval, found second by second.
Portion portion_by_counting(const std::vector<Holding>& all, std::size_t own, Interval interval) {
    Portion portion{own};
    for (auto second = std::lround(interval.start); second < std::lround(interval.end); ++second) {
        const auto is_there = [now = static_cast<Time>(second)](const Holding& one) {
            return one.interval.start <= now && now < one.interval.end;
        };
        if (!is_there(all[own])) continue;
        double asked = 0;
        for (const Holding& one : all) asked += is_there(one) ? one.fraction : 0;
        portion.slot_seconds += all[own].fraction / asked;
        if (std::ranges::count_if(all, is_there) > 1) ++portion.shared_seconds;
    }
    return portion;
}

void expect_as_counted(Tenancies& tenancies, const std::vector<Holding>& all, Interval interval) {
    std::vector<Portion> found(all.size());
    for (const Portion& one : tenancies.divide(SlotId{}, interval)) found[one.holding] = one;
    for (std::size_t i = 0; i < all.size(); ++i) {
        const Portion counted = portion_by_counting(all, i, interval);
        EXPECT_NEAR(found[i].slot_seconds, counted.slot_seconds, 1e-9);
        EXPECT_EQ(found[i].shared_seconds, counted.shared_seconds);
    }
}

TEST(TenanciesProperty, AFinishedRunAndALiveOneAreDividedAsByCountingEachSecond) {
    for (unsigned seed = 0; seed < 100 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        Dice dice(seed);
        const auto some = [&](double most) { return std::floor(dice.real(0, most)); };
        std::vector<Holding> holdings(12);
        Tenancies live(1, {});
        for (Holding& holding : holdings) {
            const Time start = some(50);
            holding = {{}, {start, start + some(dice.one_in(5) ? 50 : 8)}, {}, dice.real(0.05, 1)};
            live.add({{}, {start, never}, {}, holding.fraction});
        }
        for (std::size_t i = 0; i < holdings.size(); ++i) live.end({}, i, holdings[i].interval.end);
        Tenancies finished(1, holdings);

        for (int trial = 0; trial < 5; ++trial) {
            const Time start = some(60);
            const Interval interval{start, start + some(30)};
            expect_as_counted(finished, holdings, interval);
            expect_as_counted(live, holdings, interval);
        }
    }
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

TEST(Ledger, ChargesAnEighthOfABoardAnEighthOfItsEnergy) {
    Ledger ledger(IdVector<MeterId, MeterScope>(
                      1, {.is_gpu = true, .held = 0.125, .shares = {{SlotId{0}, 1}}}),
                  1, {{SlotId{0}, {0, 2}}}, flat());

    const Charged charged =
        ledger.charge({MeterId{0}, {0, 3}, 600 * joule, ReadingSource::counter});

    EXPECT_EQ(charged.held, 75 * joule);
    EXPECT_EQ(ledger.accounts()[0].gpu.estimated, 50 * joule);
    EXPECT_EQ(ledger.unallocated().gpu.estimated, 25 * joule);
    EXPECT_EQ(ledger.not_held().gpu.estimated, 525 * joule);
}

/// The joules that 8 threads of 16 are charged out of 2,000 in 10 s.
double half_a_node(std::optional<double> idle_watts, Seconds own_busy, Seconds others_busy) {
    const MeterScope meter{
        .follows_cpu_time = true, .idle_watts = idle_watts, .held = 0.5, .threads = 16};
    const MeterReading reading{
        MeterId{0}, {0, 10}, 2000 * joule, ReadingSource::counter, own_busy + others_busy};
    return to_joules(held_part(meter, reading, own_busy).energy);
}

TEST(HeldPart, LeavesANeighboursLoadToTheNeighbour) {
    EXPECT_DOUBLE_EQ(half_a_node(50, 0, 80), 250);
    EXPECT_DOUBLE_EQ(half_a_node(50, 20, 80), 250 + 300);
    EXPECT_DOUBLE_EQ(half_a_node(50, 80, 0), 250 + 1500);
}

TEST(HeldPart, KeepsTheLoadThatOtherCoresCouldNotCarry) {
    EXPECT_DOUBLE_EQ(half_a_node(50, 0, 100), 250 + 300);
}

TEST(HeldPart, OfAQuietNodeGoesByTheCoresHeld) {
    EXPECT_DOUBLE_EQ(half_a_node(50, 0, 0), 1000);
    EXPECT_DOUBLE_EQ(half_a_node(50, 0, 1), 1000);
}

TEST(HeldPart, OfANodeThatNeverRestsStillHasIdlePower) {
    const double idle_share = 0.74 * 160 / (0.74 * 160 + (3.5 - 0.74) * 80);

    EXPECT_NEAR(half_a_node(std::nullopt, 0, 80), 2000 * idle_share / 2, 1e-5);
}

class OneMeter : public ::testing::Test {
protected:
    OneMeter() { gaps.expect(2, 0); }

    double read(Interval interval, Microjoules joules) {
        return joules_in(
            gaps.fill(meter, {MeterId{0}, interval, joules * joule, ReadingSource::counter}));
    }
    double miss(Interval interval) {
        return joules_in(gaps.fill(meter, {MeterId{0}, interval, -1, ReadingSource::missing}));
    }
    static double joules_in(const std::optional<MeterReading>& reading) {
        return reading ? to_joules(reading->energy) : std::nan("");
    }

    GapFiller gaps;
    MeterScope meter;
};

TEST_F(OneMeter, MissingEnergyIsEstimatedFromItsPastAndFromNothingElseWithoutARating) {
    EXPECT_TRUE(std::isnan(miss({0, 1})));
    read({1, 3}, 200);

    EXPECT_DOUBLE_EQ(miss({3, 8}), 500);
    EXPECT_DOUBLE_EQ(gaps.estimated_seconds(), 5);
}

TEST_F(OneMeter, AShortPastMayBeIdleSoTheRatingHoldsUntilItIsLong) {
    meter.rated = {400};
    EXPECT_DOUBLE_EQ(miss({0, 1}), 400);
    read({1, 2}, 50);
    EXPECT_DOUBLE_EQ(miss({2, 3}), 400);

    read({3, 102}, 29'950);

    EXPECT_DOUBLE_EQ(miss({102, 103}), 300);
}

TEST_F(OneMeter, ALateReadingRepaysWhatWasAdvancedInItsSilence) {
    read({0, 1}, 100);
    EXPECT_DOUBLE_EQ(joules_in(gaps.advance(meter, MeterId{0}, 7)), 600);
    EXPECT_DOUBLE_EQ(joules_in(gaps.advance(meter, MeterId{0}, 9)), 200);

    EXPECT_DOUBLE_EQ(read({1, 10}, 750), 0);
    EXPECT_DOUBLE_EQ(read({10, 11}, 100), 50);
    EXPECT_DOUBLE_EQ(gaps.estimated_seconds(), 0);
}

TEST_F(OneMeter, WhatTheNodesOwnMeterCountsIsNotEstimatedAsWell) {
    meter.rest_of_node = MeterId{1};
    read({0, 1}, 100);
    EXPECT_DOUBLE_EQ(miss({1, 2}), 0);

    std::ignore = gaps.fill({}, {MeterId{1}, {0, 2}, -1, ReadingSource::missing});

    EXPECT_DOUBLE_EQ(miss({2, 3}), 100);
}

/// A shared GPU, a processor and the rest of a node, each held wholly or in part, under two slots
/// with jobs coming and going.
class RandomNode {
public:
    explicit RandomNode(unsigned seed) : dice_(seed) {
        // A slot that is named again has several tenants at once.
        for (const SlotId slot : seed % 2 == 0 ? slots({0, 1}) : slots({0, 0, 0, 1, 1})) {
            for (Time now = dice_.real(0, 1); now < 20;) {
                holdings_.push_back({slot,
                                     {now, now + dice_.real(0.01, 4)},
                                     id_at<JobId>(holdings_.size()),
                                     some_share()});
                now = holdings_.back().interval.end + (dice_.one_in(2) ? 0 : dice_.real(0, 2));
            }
        }
    }

    /// All that was charged to the run, to ranks or not.
    Account charge_everything() {
        Ledger ledger(meters_, 2, holdings_, tariff_);
        for (const auto& [slot, held, job, fraction] : holdings_) {
            ledger.add_cpu_use(slot, held, dice_.real(0, 8),
                               dice_.one_in(4) ? std::nullopt : std::optional(job));
        }
        for (const MeterId meter : meters_.ids()) read(meter, ledger);

        std::vector<Account> accounts = ledger.accounts();
        accounts.insert(accounts.end(), {ledger.unallocated(), ledger.other()});
        Account sum;
        for (const Account& account : accounts) {
            EXPECT_GE(std::min(account.gpu.total(), account.host.total()), 0);
            sum += account;
        }
        not_held = ledger.not_held();
        EXPECT_GE(std::min(not_held.gpu.total(), not_held.host.total()), 0);
        return sum;
    }

    Account not_held;
    Microjoules drawn = 0;  ///< While a meter was read.
    Microjoules said_to_be_held = 0;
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
            const MeterReading reading{meter, interval, wrapped_difference(before, counter, range),
                                       ReadingSource::counter, dice_.real(0, 4)};
            said_to_be_held += ledger.charge(reading).held;
            drawn += energy;
            co2_kg += tariff_.footprint_of(to_joules(energy), interval).co2_kg;
        }
    }

    double some_share() { return dice_.one_in(3) ? 1 : dice_.real(0.01, 1); }

    Dice dice_;
    Tariff tariff_{1.3, Rate({{{0, 7.3}, 100}, {{7.3, 8}, 900}, {{12, 15}, 0}}, 250)};
    IdVector<MeterId, MeterScope> meters_{{
        {.is_gpu = true,
         .held = some_share(),
         .shares = {{SlotId{0}, 3.0 / 7}, {SlotId{1}, 4.0 / 7}}},
        {.follows_cpu_time = true,
         .idle_watts = dice_.one_in(3) ? std::nullopt : std::optional(dice_.real(0, 200)),
         .held = some_share(),
         .threads = 4,
         .shares = {{SlotId{0}, 0.25}, {SlotId{1}, 0.75}}},
        {.held = some_share(), .shares = {{SlotId{0}, 0.25}, {SlotId{1}, 0.75}}},
    }};
    std::vector<Holding> holdings_;
};

TEST(LedgerProperty, RanksIdleAndWhatIsNotHeldEqualTheMetersThroughWrapsAndMissedReadings) {
    for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        RandomNode node(seed);

        const Account charged = node.charge_everything();

        EXPECT_EQ(charged.total().total() + node.not_held.total().total(), node.drawn);
        EXPECT_EQ(charged.total().total(), node.said_to_be_held);
        EXPECT_NEAR(charged.total().missing_seconds, node.unread, 1e-6);
        EXPECT_NEAR(charged.footprint.co2_kg + node.not_held.footprint.co2_kg, node.co2_kg, 1e-9);
    }
}

}  // namespace
}  // namespace berth::testing
