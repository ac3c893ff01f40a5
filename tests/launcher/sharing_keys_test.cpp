#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "launcher/config/job_file.hpp"
#include "runtime/jobs/fingerprint.hpp"
#include "tests/support/files.hpp"

namespace berth::launcher::sharing_keys_test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// The first of `keys` is on line 4.
runtime::JobTemplate job_with(const std::string& keys, const std::string& defaults = "") {
    const ScratchFolder scratch;
    const std::string text =
        "[[job]]\nname = 'a'\ncommand = 'true'\n" + keys + "\n[defaults]\n" + defaults;
    return *read_job_file(testing::write_file(scratch.path() / "jobs.toml", text))
                .jobs.at(0)
                .job_template;
}

Demand demand_of(const std::string& keys, const std::string& defaults = "") {
    return job_with(keys, defaults).needs.request.demand;
}

bool shares(const std::string& keys, const std::string& defaults = "") {
    return job_with(keys, defaults).needs.request.demand.shares;
}

TEST(SharingKeys, AFractionIsOfOneSlotForEachRank) {
    EXPECT_EQ(demand_of("gpus_per_rank = 0.25\nranks = 3"), (Demand{.slots = 3, .fraction = 0.25}));
    EXPECT_EQ(demand_of("", "gpus_per_rank = 1e-2").fraction, 0.01);
}

TEST(SharingKeys, RealsThatAreWholeCountGpus) {
    EXPECT_EQ(demand_of("gpus_per_rank = 1.0"), Demand{});
    EXPECT_EQ(demand_of("gpus_per_rank = 2.0"), (Demand{.slots = 2, .slots_per_rank = 2}));
    EXPECT_EQ(job_with("gpus_per_rank = 0").needs.device, "cpu");
}

TEST(SharingKeys, AJobsOwnKeysWinOverADefaultFraction) {
    for (const char* own : {"device = 'cpu'", "gpus_per_rank = 1", "share = true"}) {
        EXPECT_EQ(demand_of(own, "gpus_per_rank = 0.5").fraction, 1) << own;
    }
    EXPECT_TRUE(shares("share = true", "gpus_per_rank = 0.5"));
}

TEST(SharingKeys, ADefaultShareIsForTheJobsThatItSuits) {
    EXPECT_TRUE(shares("", "share = true"));
    for (const char* own :
         {"ranks = 2", "gpus_per_rank = 2", "gpus_per_rank = 0.5", "share = false"}) {
        EXPECT_FALSE(shares(own, "share = true")) << own;
    }
}

TEST(SharingKeys, EachFaultHasItsLineAndCause) {
    const std::vector<std::pair<std::string, std::string>> faults{
        {"gpus_per_rank = 0.0", "gpus_per_rank is 0.0, which is no part of a GPU"},
        {"gpus_per_rank = -0.5", "gpus_per_rank is -0.5, which is negative"},
        {"gpus_per_rank = -1", "gpus_per_rank is -1, which is negative"},
        {"gpus_per_rank = nan", "gpus_per_rank is nan, which is no amount"},
        {"gpus_per_rank = inf", "gpus_per_rank is inf, which is no amount"},
        {"gpus_per_rank = 0.001", "gpus_per_rank is 0.001, which is too small"},
        {"gpus_per_rank = 2.5", "gpus_per_rank is 2.5, which is over 1 and not whole"},
        {"gpus_per_rank = '1/4'", "gpus_per_rank must be a whole number or a fraction"},
        {"gpus_per_rank = true", "gpus_per_rank must be a whole number or a fraction"},
        {"device = 'cpu'\ngpus_per_rank = 0.5",
         R"(job "a" has device "cpu" and gpus_per_rank = 0.5)"},
        {"share = 'yes'", "share must be true or false"},
        {"share = true\nranks = 2", R"(job "a" has share and 2 ranks)"},
        {"share = true\ngpus_per_rank = 2", R"(job "a" has share and gpus_per_rank = 2)"},
        {"share = true\ngpus_per_rank = 0.5", R"(job "a" has share and gpus_per_rank = 0.5)"}};
    for (const auto& fault : faults) {
        EXPECT_THAT([&] { job_with(fault.first); },
                    ThrowsMessage<InputError>(HasSubstr("jobs.toml:4: " + fault.second)));
    }
}

TEST(SharingKeys, OnlyAFractionChangesAJobsFingerprint) {
    const auto fingerprint = [](const std::string& keys) {
        return runtime::fingerprint_of(job_with(keys), 0);
    };

    EXPECT_EQ(fingerprint("gpus_per_rank = 1.0\nshare = true\nmps = false"), fingerprint(""));
    EXPECT_NE(fingerprint("gpus_per_rank = 0.5"), fingerprint(""));
    EXPECT_NE(fingerprint("gpus_per_rank = 0.5"), fingerprint("gpus_per_rank = 0.25"));
}

}  // namespace
}  // namespace berth::launcher::sharing_keys_test
