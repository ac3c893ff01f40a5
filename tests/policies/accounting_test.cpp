#include <array>

#include <gmock/gmock.h>

#include "policies/accounting/footprint.hpp"
#include "policies/accounting/ledger.hpp"
#include "tests/support/clusters.hpp"

namespace berth::testing {
namespace {

using ::testing::ElementsAre;

constexpr Microjoules joule = 1'000'000;

TEST(Footprint, FollowsStrubellsFormula) {
    const Footprint footprint =
        footprint_of(1120 * 36000.0, {.grams_co2_per_kwh = 0.954 * grams_per_pound});

    EXPECT_NEAR(footprint.energy_kwh, 17.696, 1e-9);
    EXPECT_NEAR(footprint.co2_kg, 7.65754, 1e-5);
    EXPECT_NEAR(footprint.electricity_usd, 2.1235, 1e-4);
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

TEST(Apportion, GivesTheRemainderToTheFirstOnATie) {
    EXPECT_THAT(apportion(100, std::array{1.0, 1.0, 1.0}), ElementsAre(34, 33, 33));
}

TEST(SplitByActivity, IdlePowerFollowsReservationAndTheRestFollowsCpuTime) {
    const std::array claims{Claim{8.0 / 16, 60}, Claim{4.0 / 16, 20}};

    const Split split = split_by_activity(2000 * joule, 500 * joule, 100, claims);

    EXPECT_THAT(split.claims, ElementsAre(1150 * joule, 425 * joule));
    EXPECT_EQ(split.other, 300 * joule);
    EXPECT_EQ(split.unallocated, 125 * joule);
}

Ledger one_gpu_held_from_2_to_6() {
    Ledger ledger(IdVector<MeterId, MeterScope>(1, {.is_gpu = true, .shares = {{SlotId{0}, 1}}}), 1,
                  1);
    ledger.add_holding(JobId{0}, SlotId{0}, {2, 6});
    return ledger;
}

TEST(Ledger, CutsAReadingWhereAJobStartsAndEnds) {
    Ledger ledger = one_gpu_held_from_2_to_6();

    ledger.charge({MeterId{0}, {0, 10}, 1000 * joule, ReadingSource::counter});

    EXPECT_EQ(ledger.of(JobId{0}).gpu.measured, 400 * joule);
    EXPECT_EQ(ledger.unallocated().gpu.measured, 600 * joule);
}

TEST(Ledger, AMissingReadingIsNeverASilentZero) {
    Ledger ledger = one_gpu_held_from_2_to_6();

    ledger.charge({MeterId{0}, {0, 10}, 0, ReadingSource::missing});

    EXPECT_TRUE(ledger.of(JobId{0}).total().is_unknown());
    EXPECT_EQ(ledger.of(JobId{0}).total().source(), EnergySource::missing);
}

TEST(LedgerProperty, JobsPlusIdleEqualTheMetersToTheMicrojoule) {
    constexpr std::size_t job_count = 5;
    for (unsigned seed = 0; seed < 300; ++seed) {
        Dice dice(seed);
        const IdVector<MeterId, MeterScope> meters(
            {{.is_gpu = true, .shares = {{SlotId{0}, 3.0 / 7}, {SlotId{1}, 4.0 / 7}}},
             {.idle_watts = dice.real(0, 200), .shares = {{SlotId{0}, 0.25}, {SlotId{1}, 0.75}}}});
        Ledger ledger(meters, 2, job_count);
        for (const SlotId slot : slots({0, 1})) {
            for (Time now = dice.real(0, 1); now < 20;) {
                const Interval held{now, now + dice.real(0.01, 4)};
                ledger.add_holding(id_at<JobId>(dice.below(job_count)), slot, held);
                ledger.add_cpu_use(slot, held, dice.real(0, 8));
                now = held.end + (dice.one_in(2) ? 0 : dice.real(0, 2));
            }
        }
        Microjoules metered = 0;
        for (int second = 0; second < 22; ++second) {
            for (const MeterId meter : meters.ids()) {
                const Microjoules energy = dice.between(0, 700'000'000);
                ledger.charge({meter,
                               {second + 0.0, second + 1.0},
                               energy,
                               ReadingSource::counter,
                               dice.real(0, 4)});
                metered += energy;
            }
        }

        std::vector accounts{ledger.unallocated(), ledger.other()};
        for (const JobId job : IdRange<JobId>{0, job_count}) accounts.push_back(ledger.of(job));
        Microjoules charged = 0;
        for (const Account& account : accounts) {
            EXPECT_GE(std::min(account.gpu.total(), account.host.total()), 0);
            charged += account.total().total();
        }
        ASSERT_EQ(charged, metered) << "seed " << seed;
    }
}

}  // namespace
}  // namespace berth::testing
