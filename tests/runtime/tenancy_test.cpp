// What a job with neighbours is fitted to and given, and what is seen of it.
#include "runtime/jobs/tenancy.hpp"

#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "runtime/engine/tenants.hpp"
#include "runtime/jobs/job_fitter.hpp"
#include "runtime/process/last_words.hpp"
#include "tests/support/clusters.hpp"

namespace berth::runtime::tenancy_test {
namespace {

using namespace berth::testing;

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Not;
using ::testing::Pair;
using ::testing::ThrowsMessage;

constexpr std::uint64_t gigabyte = 1'000'000'000;
constexpr SlotId first{0};

/// Slots of 8 cores, with a GPU of each of those sizes or else one with none.
Cluster machine(const std::vector<std::uint64_t>& gigabytes = {}) {
    Cluster cluster = cluster_of({std::max(1, static_cast<int>(gigabytes.size()))});
    for (const SlotId id : cluster.slots.ids()) {
        Slot& slot = cluster.slots[id];
        slot.cpu_threads = slot.cores = 8;
        if (gigabytes.empty()) continue;
        slot.gpu = Gpu{.name = "A100", .memory_bytes = gigabytes[index_of(id)] * gigabyte};
    }
    return cluster;
}

JobTemplate job_of(double fraction, std::uint64_t gigabytes = 0) {
    return {.name = "a",
            .needs = {.request = {.demand = {.fraction = fraction, .shares = fraction == 1}},
                      .memory_bytes = gigabytes * gigabyte,
                      .memory_where = {"jobs.toml", 7}}};
}

JobRequest fitted(const JobTemplate& job, Cluster cluster) {
    return JobFitter({std::string(mixed_class)}, cluster, [](const auto& /*warning*/) {}).fit(job);
}

TEST(Fitting, MemoryIsReservedOnlyOfAGpuThatMayBeShared) {
    JobTemplate whole = job_of(1, 10);
    whole.needs.request.demand.shares = false;

    EXPECT_EQ(fitted(job_of(0.25, 10), machine({40})).demand.gpu_bytes, 1e10);
    EXPECT_EQ(fitted(job_of(1, 10), machine({40})).demand.gpu_bytes, 1e10);
    EXPECT_EQ(fitted(job_of(0.25, 10), machine()).demand.gpu_bytes, 0);
    EXPECT_EQ(fitted(whole, machine({40})).demand.gpu_bytes, 0);
}

TEST(Fitting, AReservationThatNoGpuHoldsNamesTheLargest) {
    EXPECT_THAT(
        [] { fitted(job_of(0.25, 50), machine({16, 40})); },
        ThrowsMessage<InputError>(::testing::AllOf(
            HasSubstr("jobs.toml:7: job \"a\" reserves 50.0 GB"), HasSubstr("has 40.0 GB"))));
}

TEST(Fitting, CoresRaiseAFractionBeforeTheyTakeWholeSlots) {
    const auto with_cores = [](int cores) {
        JobTemplate job = job_of(0.25);
        job.cores_per_rank = cores;
        const Demand demand = fitted(job, machine({40, 40})).demand;
        return std::pair(demand.slots, demand.fraction);
    };

    EXPECT_THAT(with_cores(1), Pair(1, 0.25));
    EXPECT_THAT(with_cores(3), Pair(1, 0.375));
    EXPECT_THAT(with_cores(8), Pair(1, 1));
    EXPECT_THAT(with_cores(9), Pair(2, 1));
}

TEST(Fitting, AJobThatNeedsTwoSlotsForItsCoresSharesNeither) {
    JobTemplate job = job_of(1);
    job.cores_per_rank = 9;

    EXPECT_FALSE(fitted(job, machine({40, 40})).demand.shares);
}

std::map<std::string, std::string> told(const JobTemplate& job, const Cluster& cluster) {
    std::map<std::string, std::string> variables;
    for (const auto& [name, value] :
         share_variables(job, fitted(job, cluster).demand, cluster, {first})) {
        variables[name] = value.value_or("removed");
    }
    return variables;
}

TEST(ShareVariables, TheReservationOrElseTheFractionIsTheShareOfMemory) {
    EXPECT_THAT(
        told(job_of(0.25, 4), machine({40})),
        ElementsAre(Pair("BERTH_GPU_FRACTION", "0.25"), Pair("BERTH_GPU_MEMORY", "4000000000"),
                    Pair("TF_FORCE_GPU_ALLOW_GROWTH", "true"),
                    Pair("TF_PER_DEVICE_MEMORY_LIMIT_MB", "3814"),
                    Pair("XLA_CLIENT_MEM_FRACTION", "removed"),
                    Pair("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.1"),
                    Pair("XLA_PYTHON_CLIENT_PREALLOCATE", "false")));
    EXPECT_THAT(told(job_of(0.25), machine({40})),
                Contains(Pair("BERTH_GPU_MEMORY", "10000000000")));
    EXPECT_THAT(told(job_of(0.25), machine()), ElementsAre(Pair("BERTH_GPU_FRACTION", "0.25")));
}

TEST(ShareVariables, AJobThatSharesWithNoReservationOnlyTakesMemoryAsItGoes) {
    EXPECT_THAT(told(job_of(1), machine({40})), ElementsAre(Key("TF_FORCE_GPU_ALLOW_GROWTH"),
                                                            Key("XLA_PYTHON_CLIENT_PREALLOCATE")));
}

TEST(ShareVariables, JaxNeverGetsBothNamesOfItsFraction) {
    JobTemplate job = job_of(0.25);
    job.env["XLA_CLIENT_MEM_FRACTION"] = {"0.2"};
    job.keep_env = {"TF_*"};

    const auto variables = told(job, machine({40}));

    EXPECT_THAT(variables, Contains(Pair("XLA_PYTHON_CLIENT_MEM_FRACTION", "removed")));
    EXPECT_THAT(variables, Not(Contains(Key("XLA_CLIENT_MEM_FRACTION"))));
    EXPECT_THAT(variables, Not(Contains(Key("TF_FORCE_GPU_ALLOW_GROWTH"))));
}

TEST(Tenants, FractionsGetCoresOfTheirOwnAndThenTheLeastUsed) {
    const Cluster cluster = machine();
    Tenants tenants(cluster);

    EXPECT_THAT(tenants.enter(first, JobId{0}, 0.25, {}), ElementsAre(0, 1));
    EXPECT_THAT(tenants.enter(first, JobId{1}, 0.5, {}), ElementsAre(2, 3, 4, 5));
    EXPECT_THAT(tenants.enter(first, JobId{2}, 0.25, 1), ElementsAre(6));
    EXPECT_THAT(tenants.enter(first, JobId{3}, 0.01, {}), ElementsAre(7));
    EXPECT_THAT(tenants.enter(first, JobId{4}, 0.01, {}), ElementsAre(0));
    tenants.leave(first, JobId{1});
    EXPECT_THAT(tenants.enter(first, JobId{5}, 0.25, {}), ElementsAre(2, 3));
    EXPECT_THAT(tenants.enter(first, JobId{6}, 1, {}), IsEmpty());
}

TEST(Tenants, ACpuSlotIsAsBusyAsAllItsTenantsMakeIt) {
    const Cluster cluster = machine();
    Tenants tenants(cluster);
    const auto busy = [&](JobId job, double threads) {
        return tenants.note_use(first, job, threads, 0).value_or(Utilised{}).use.busy;
    };
    tenants.enter(first, JobId{0}, 1, {});
    tenants.enter(first, JobId{1}, 1, {});

    EXPECT_EQ(busy(JobId{0}, 2), 0.25);
    EXPECT_EQ(busy(JobId{1}, 4), 0.75);
    tenants.leave(first, JobId{0});
    EXPECT_EQ(busy(JobId{1}, 4), 0.5);
}

TEST(Tenants, EachHearsOfItsGpusUseWithItsOwnHostMemory) {
    const Cluster cluster = machine({40});
    Tenants tenants(cluster);
    tenants.enter(first, JobId{0}, 1, {});
    tenants.enter(first, JobId{1}, 1, {});

    EXPECT_FALSE(tenants.note_use(first, JobId{1}, 1, 500));
    const std::vector<Utilised> events = tenants.events_of(first, {.busy = 0.5});

    ASSERT_EQ(events.size(), 2);
    EXPECT_EQ(events[0].use.busy, 0.5);
    EXPECT_EQ(events[0].ram_bytes, 0);
    EXPECT_EQ(events[1].ram_bytes, 500);
}

TEST(LastWords, TellOfNoMemoryInEachLibrarysWay) {
    for (const std::string words :
         {"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
          "RuntimeError: HIP out of memory. Tried to allocate 20.00 MiB",
          "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED",
          "Could not create cudnn handle: CUDNN_STATUS_ALLOC_FAILED",
          "jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Failed to allocate request",
          "tensorflow.python.framework.errors_impl.ResourceExhaustedError: Graph execution error:",
          "MemoryError", "terminate called after throwing an instance of 'std::bad_alloc'",
          "OSError: [Errno 12] Cannot allocate memory",
          "RuntimeError: DataLoader worker (pid 71) is killed by signal: Killed."}) {
        EXPECT_TRUE(tells_of_no_memory("Traceback:\n" + words + "\nframe #0\nframe #1\n")) << words;
    }
}

TEST(LastWords, AWarningThatWasGotOverIsNoLackOfMemory) {
    EXPECT_FALSE(tells_of_no_memory(
        "Allocator (GPU_0_bfc) ran out of memory trying to allocate 16.00MiB. The caller indicates "
        "that this is not a failure\nKeyError: 'memory'\n"));
}

}  // namespace
}  // namespace berth::runtime::tenancy_test
