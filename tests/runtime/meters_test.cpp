// The meters, on made-up sysfs trees and GPUs, with the test as their clock.
#include <cmath>
#include <cstdlib>
#include <map>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "policies/core/random.hpp"
#include "runtime/meters/choose_meters.hpp"
#include "runtime/meters/gpu_meter.hpp"
#include "tests/support/files.hpp"

namespace berth::runtime {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;
using enum ReadingSource;

constexpr Microjoules joule = 1'000'000;
constexpr double gibibyte = 1U << 30U;
constexpr Microjoules intel_range = 262'143'328'850;

struct SimulatedGpu {
    double watts = 100;
    double joules = 5000;
    bool has_counter = true;
    bool has_power = true;
    bool is_stuck = false;
    std::optional<Answer> trouble;

    [[nodiscard]] GpuSensors sensors() const {
        const auto answer = [this](bool has, double figure) {
            return has ? trouble.value_or(Answer{std::llround(figure * 1e6)}) : Answer{};
        };
        return {.driver = "NVML",
                .microjoules = [=, this] { return answer(has_counter, joules); },
                .microwatts = [=, this] { return answer(has_power, watts); }};
    }
};

/// A lead worker that holds two threads of a node.
class Node {
public:
    Node() {
        hardware.sysfs_root = folder_.path();
        hardware.inventory.node = "n1";
    }

    void write(const std::string& file, const auto& value) const {
        testing::write_file(folder_.path() / file, fmt::format("{}\n", value));
    }

    void add_zone(const std::string& zone, const std::string& name, Microjoules count = 0,
                  Microjoules range = intel_range) const {
        write(fmt::format("class/powercap/{}/name", zone), name);
        write(fmt::format("class/powercap/{}/max_energy_range_uj", zone), range);
        set_zone(zone, count);
    }

    void set_zone(const std::string& zone, const auto& count) const {
        write(fmt::format("class/powercap/{}/energy_uj", zone), count);
    }

    void set_cray(const std::map<std::string, Microjoules>& joules) const {
        for (const auto& [name, value] : joules) {
            write("cray/pm_counters/" + name, fmt::format("{} J 1700000000000000 us", value));
        }
    }

    void add_grace_sensor(int number, const std::string& label, int watts) const {
        write(fmt::format("class/hwmon/hwmon{}/device/power1_oem_info", number), label);
        write(fmt::format("class/hwmon/hwmon{}/device/power1_average", number), watts * joule);
    }

    /// Returns its hwmon folder.
    std::string add_amd_card(int bus, const std::string& model, std::optional<int> watts) {
        const std::string device = fmt::format("devices/0000:{:02x}:00.0", bus);
        const std::string hwmon = device + "/hwmon/hwmon3/";
        write(device + "/device", model);
        write(device + "/unique_id", fmt::format("abc{}", bus));
        write(hwmon + "name", "amdgpu");
        if (watts) write(hwmon + "power1_average", *watts * joule);
        for (const char* connector : {"", "-DP-1"}) {
            const auto card = folder_.path() / fmt::format("class/drm/card{}{}", cards_, connector);
            create_directories(card);
            create_directory_symlink(folder_.path() / device, card / "device");
        }
        ++cards_;
        return hwmon;
    }

    void add_gpu(GpuSensors sensors) {
        sampler.add(std::make_unique<GpuMeter>(std::move(sensors)),
                    {.node = "n1", .kind = record::MeterKind::gpu, .identity = "GPU-a"});
    }

    void start(Environment environment = {}) {
        environment["BERTH_NVML_LIBRARY"] = hardware.sysfs_root / "no-such-library";
        hardware.gpus = find_gpus({environment, hardware.sysfs_root, "n1"});
        for (const Gpu& found : hardware.gpus.usable) {
            if (std::ranges::count(duty.gpus, found.board_uuid, &MeteredGpu::board_uuid) == 0) {
                duty.gpus.push_back({found.board_uuid});
                duty.note_gpu(found, true);
            }
        }
        warnings = choose_meters(sampler, hardware, duty, std::identity{});
        keep(sampler.start(MeterId{}, now, idle_));
    }

    /// Lets time pass, in which the sampler does what is due, as it would in a worker.
    void run_until(Time end) {
        while (std::min(sampler.sample_due(), sampler.poll_due()) <= end) {
            move_to(std::min(sampler.sample_due(), sampler.poll_due()));
            if (sampler.sample_due() <= now) keep(sampler.sample(now, idle_, false));
            if (sampler.poll_due() <= now) sampler.poll(now);
        }
        move_to(end);
    }

    void sample_at(Time time, bool is_last = false) {
        move_to(time);
        keep(sampler.sample(now, idle_, is_last));
    }

    void note_job_edge(const std::string& on_gpu = "GPU-a") {
        sampler.hurry(now, {on_gpu});
        run_until(now);
    }

    /// By identity. Within a row, energy is spread evenly over time, as the report does.
    [[nodiscard]] std::map<std::string, double> joules(Time from = 0, Time to = never) const {
        std::map<std::string, double> sums;
        for (const auto& [identity, its_rows] : rows) {
            for (const record::EnergyRow& row : its_rows) {
                const Seconds overlap = std::min(to, row.end) - std::max(from, row.start);
                if (row.source == missing || overlap <= 0) continue;
                sums[identity] += to_joules(row.microjoules) * (overlap / (row.end - row.start));
            }
        }
        return sums;
    }

    [[nodiscard]] std::vector<ReadingSource> sources(const std::string& identity) const {
        std::vector<ReadingSource> all;
        for (const record::EnergyRow& row : rows.at(identity)) all.push_back(row.source);
        return all;
    }

    [[nodiscard]] std::vector<std::string> identities() const {
        std::vector<std::string> all;
        all.reserve(meters.size());
        for (const auto& [identity, row] : meters) all.push_back(identity);
        return all;
    }

    Hardware hardware;
    MeterDuty duty{.held_cpus = {0, 1}};
    Sampler sampler;
    SimulatedGpu gpu;
    std::function<void(Seconds)> on_time_passing = [](Seconds) {};
    Time now = 0;
    std::map<std::string, record::MeterRow> meters;
    std::map<std::string, std::vector<record::EnergyRow>> rows;
    std::vector<std::string> warnings;
    std::vector<std::string> lost;

private:
    void move_to(Time time) {
        if (!gpu.is_stuck) gpu.joules += gpu.watts * (time - now);
        on_time_passing(time - now);
        now = time;
    }

    void keep(const Sample& sample) {
        for (const record::Row& row : sample.rows) {
            if (const auto* meter = std::get_if<record::MeterRow>(&row)) {
                meters[meter->identity] = *meter;
                identities_[meter->meter] = meter->identity;
            } else {
                const auto& energy = std::get<record::EnergyRow>(row);
                rows[identities_.at(energy.meter)].push_back(energy);
            }
        }
        warnings.insert(warnings.end(), sample.warnings.begin(), sample.warnings.end());
        lost.insert(lost.end(), sample.lost.begin(), sample.lost.end());
    }

    ScratchFolder folder_;
    BusyTime idle_{""};
    std::map<MeterId, std::string> identities_;
    int cards_ = 0;
};

class Meters : public ::testing::Test, public Node {};
using Rapl = Meters;
using Cray = Meters;
using Grace = Meters;
using AmdGpus = Meters;
using OneGpu = Meters;

constexpr const char* package = "intel-rapl:0 package-0";

TEST_F(Rapl, CountsThroughAWrap) {
    add_zone("intel-rapl:0", "package-0", 262'143'000'000);
    start();

    set_zone("intel-rapl:0", 671'150);
    sample_at(1);

    EXPECT_THAT(joules(), ElementsAre(Pair(package, 1)));
}

TEST_F(Rapl, AFallThatTheRangeCannotExplainIsMissingAndCountingGoesOn) {
    add_zone("intel-rapl:0", "package-0", 900 * joule);
    write("class/powercap/intel-rapl:0/max_energy_range_uj", "");
    start();

    set_zone("intel-rapl:0", 10 * joule);
    sample_at(1);
    set_zone("intel-rapl:0", 30 * joule);
    sample_at(2);

    EXPECT_THAT(sources(package), ElementsAre(missing, counter));
    EXPECT_EQ(joules()[package], 20);
}

TEST_F(Rapl, AResetIsNotTakenForAWrapNorALongSleepForOneLap) {
    add_zone("intel-rapl:0", "package-0", 900 * joule);
    start();

    set_zone("intel-rapl:0", 10 * joule);
    sample_at(1);
    set_zone("intel-rapl:0", 20 * joule);
    sample_at(1000);

    EXPECT_THAT(sources(package), ElementsAre(missing, missing));
}

TEST_F(Rapl, CountsEachPackageAndItsMemoryOnceAndNoZoneThatOverlapsThem) {
    add_zone("intel-rapl:0", "package-0");
    add_zone("intel-rapl:0:0", "core");
    add_zone("intel-rapl:0:1", "dram");
    add_zone("intel-rapl:0/intel-rapl:0:1", "dram");
    add_zone("intel-rapl:1", "psys");
    add_zone("intel-rapl:2:0", "dram");
    add_zone("intel-rapl-mmio:0", "package-0");
    add_zone("intel-rapl-mmio:1", "package-1");

    start();

    EXPECT_THAT(identities(),
                UnorderedElementsAre(package, "intel-rapl:0:1 dram", "intel-rapl:2:0 dram",
                                     "intel-rapl-mmio:1 package-1"));
}

TEST(RaplDies, AreOneCounterOnAmdAndSeveralOnIntel) {
    for (const auto& [model, count] : {std::pair("AMD EPYC 7763", 2U), {"Intel(R) Xeon(R)", 3U}}) {
        Node node;
        node.hardware.inventory.cpu_model = model;
        node.add_zone("intel-rapl:0", "package-0-die-0");
        node.add_zone("intel-rapl:1", "package-0-die-1");
        node.add_zone("intel-rapl:2", "package-1-die-0");

        node.start();

        EXPECT_EQ(node.meters.size(), count) << model;
    }
}

TEST_F(Rapl, AFailingMeterWarnsOnceAndLosesNothingWhenItComesBack) {
    add_zone("intel-rapl:0", "package-0");
    start();

    set_zone("intel-rapl:0", "");
    run_until(3);
    set_zone("intel-rapl:0", 400 * joule);
    run_until(4);

    EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("n1"), HasSubstr(package),
                                            HasSubstr("energy_uj gives no number"))));
    EXPECT_THAT(sources(package), ElementsAre(counter));
    EXPECT_EQ(joules()[package], 400);
}

TEST_F(Rapl, ACounterThatNeverMovesIsMissingAndNotZero) {
    add_zone("intel-rapl:0", "package-0");
    start();

    run_until(10);

    EXPECT_THAT(sources(package), ElementsAre(missing, missing));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("does not move")));
}

TEST_F(Meters, WithNoneOnlyTheHeldThreadsAndMemoryAreEstimated) {
    duty.held_cpus = {1};
    hardware.memory = {.installed = 64 * gibibyte, .granted = 10 * gibibyte};
    start();

    sample_at(10);

    EXPECT_THAT(joules(), ElementsAre(Pair("memory model", 39.2), Pair("model", 7.4)));
    EXPECT_THAT(sources("memory model"), ElementsAre(estimated));
    EXPECT_EQ(meters["memory model"].kind, record::MeterKind::dram);
    EXPECT_EQ(meters["memory model"].cpu_threads, 1);
}

TEST(HeldMemory, IsTheGrantOrElseTheShareOfThreadsAndNeverOverTheCap) {
    EXPECT_EQ((MemoryLimits{.installed = 1000}).held(0.25), 250);
    EXPECT_EQ((MemoryLimits{.installed = 1000, .granted = 600}).held(0.25), 600);
    EXPECT_EQ((MemoryLimits{.installed = 1000, .granted = 600, .cap = 100}).held(0.25), 100);
    EXPECT_EQ((MemoryLimits{.installed = 1000, .granted = 2000}).held(0.25), 1000);
}

TEST(Memory, IsNotEstimatedOnTopOfAMeterThatIncludesIt) {
    const std::vector<std::function<void(Node&)>> meters{
        [](Node& node) { node.add_zone("intel-rapl:0:0", "dram"); },
        [](Node& node) { node.set_cray({{"energy", 0}}); },
        [](Node& node) { node.set_cray({{"memory_energy", 0}}); },
        [](Node& node) { node.add_grace_sensor(1, "Grace Power Socket 0", 100); },
        [](Node& node) { node.add_amd_card(3, "0x74a0", 400); }};
    for (std::size_t i = 0; i < meters.size(); ++i) {
        Node node;
        node.hardware.memory.installed = gibibyte;
        meters[i](node);

        node.start();

        EXPECT_FALSE(node.meters.contains("memory model")) << i;
    }
}

TEST_F(Meters, AWorkerThatDoesNotLeadItsNodeReadsNoneOfTheNodes) {
    add_zone("intel-rapl:0", "package-0");
    set_cray({{"energy", 0}});
    duty = {};

    start();

    EXPECT_THAT(meters, IsEmpty());
    EXPECT_EQ(sampler.sample_due(), never);
}

TEST_F(Meters, JobsAreReadAtOnceButAtMostTenTimesASecond) {
    start();

    for (int tick = 1; tick <= 100; ++tick) {
        run_until(tick * 0.01);
        note_job_edge();
    }

    EXPECT_EQ(rows["model"].front().end, 0.01);
    EXPECT_EQ(rows["model"].size(), 10U);
}

TEST_F(Cray, TheRestIsTheNodeLessEveryOtherMeterAndRaplIsLeftOut) {
    add_zone("intel-rapl:0", "package-0");
    add_zone("intel-rapl:0:0", "dram");
    set_cray({{"energy", 0}, {"cpu_energy", 0}, {"cpu0_energy", 0}, {"memory_energy", 0}});
    set_cray({{"accel0_energy", 0}});
    add_gpu(gpu.sensors());
    start();

    set_cray({{"energy", 500}, {"cpu_energy", 200}, {"cpu0_energy", 200}, {"memory_energy", 50}});
    set_cray({{"accel0_energy", 110}});
    sample_at(1);

    EXPECT_THAT(joules(), ElementsAre(Pair("GPU-a", 100), Pair("cpu_energy", 200),
                                      Pair("memory_energy", 50), Pair("rest of node", 150)));
    EXPECT_EQ(meters["rest of node"].kind, record::MeterKind::rest);
    EXPECT_EQ(meters["rest of node"].cpu_threads, meters["cpu_energy"].cpu_threads);
}

TEST_F(Cray, ADeficitIsCarriedForwardSoTheRestIsNeverNegative) {
    set_cray({{"energy", 0}, {"cpu0_energy", 0}});
    start();

    set_cray({{"energy", 90}, {"cpu0_energy", 100}});
    sample_at(1);
    set_cray({{"energy", 250}, {"cpu0_energy", 200}});
    sample_at(2);

    EXPECT_EQ(joules(0, 1)["rest of node"], 0);
    EXPECT_EQ(joules(1, 2)["rest of node"], 50);
}

TEST_F(Cray, GpusThatOtherWorkersReadAreTakenOffByCraysOwnCounters) {
    set_cray({{"energy", 0}, {"accel0_energy", 0}, {"accel1_energy", 0}});
    duty.others_read_gpus = true;
    add_gpu(gpu.sensors());
    start();

    set_cray({{"energy", 500}, {"accel0_energy", 100}, {"accel1_energy", 300}});
    sample_at(1);

    EXPECT_THAT(joules(), ElementsAre(Pair("GPU-a", 100), Pair("rest of node", 100)));
}

TEST_F(Cray, WithoutThoseCountersThereIsNoRestRatherThanAGpuCountedTwice) {
    set_cray({{"energy", 0}, {"cpu_energy", 0}});
    duty.others_read_gpus = true;

    start();

    EXPECT_THAT(identities(), ElementsAre("cpu_energy"));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("no one worker sees all the GPUs")));
}

TEST_F(Cray, ANewStartupBeginsTheCountAgain) {
    write("cray/pm_counters/startup", 1);
    write("cray/pm_counters/energy", "100 J");
    start();

    write("cray/pm_counters/startup", 2);
    write("cray/pm_counters/energy", "9000 J");
    sample_at(1);
    write("cray/pm_counters/energy", "9400 J");
    sample_at(2);

    EXPECT_THAT(sources("rest of node"), ElementsAre(missing, counter));
    EXPECT_THAT(joules(), ElementsAre(Pair("rest of node", 400)));
}

TEST_F(Cray, CountersThatChangeWhileTheyAreReadAreNotBelieved) {
    set_cray({{"energy", 0}});
    start();
    const std::filesystem::path freshness = hardware.sysfs_root / "cray/pm_counters/freshness";

    create_symlink(std::filesystem::path("/proc/sys/kernel/random/uuid"), freshness);
    set_cray({{"energy", 400}});
    sample_at(1);
    remove(freshness);
    set_cray({{"energy", 800}});
    sample_at(2);

    EXPECT_THAT(sources("rest of node"), ElementsAre(counter));
    EXPECT_EQ(joules()["rest of node"], 800);
}

void add_superchip(const Node& node) {
    node.add_grace_sensor(1, "Module Power Socket 0", 600);
    node.add_grace_sensor(2, "Grace Power Socket 0", 100);
    node.add_grace_sensor(3, "CPU Power Socket 0", 70);
    node.add_grace_sensor(4, "SysIO Power Socket 0", 5);
}

TEST_F(Grace, WithoutNvmlTheModuleIsCountedAlone) {
    add_superchip(*this);
    start();

    run_until(3);

    EXPECT_THAT(joules(), ElementsAre(Pair("Module Power Socket 0", 1800)));
    EXPECT_THAT(sources("Module Power Socket 0"), ElementsAre(sampled, sampled, sampled));
}

TEST_F(Grace, WhereNvmlReadsTheGpuTheModuleIsLeftOut) {
    add_superchip(*this);
    duty.others_read_gpus = true;

    start();

    EXPECT_THAT(identities(), ElementsAre("Grace Power Socket 0"));
}

TEST_F(Grace, IsNotAddedToCraysCountOfTheSameProcessor) {
    add_superchip(*this);
    set_cray({{"cpu_energy", 0}});

    start();

    EXPECT_THAT(identities(), ElementsAre("cpu_energy"));
}

constexpr const char* mi210 = "0x740f";
constexpr const char* mi250 = "0x7408";

TEST_F(AmdGpus, AreMeteredByEitherSensor) {
    add_amd_card(3, mi210, 200);
    write(add_amd_card(5, mi210, std::nullopt) + "power1_input", 300 * joule);
    start();

    run_until(2);

    EXPECT_THAT(joules(), ElementsAre(Pair("0000:03:00.0", 400), Pair("0000:05:00.0", 600),
                                      Pair("model", 2.96)));
}

TEST_F(AmdGpus, HipNarrowsWhatRocrLeavesVisible) {
    for (const int bus : {7, 3, 5}) add_amd_card(bus, mi210, 100);

    start({{"ROCR_VISIBLE_DEVICES", "2,GPU-abc5,-1,0"}, {"HIP_VISIBLE_DEVICES", "1"}});

    EXPECT_THAT(identities(), ElementsAre("0000:05:00.0", "model"));
}

TEST_F(AmdGpus, AreNumberedAsTheComputeDriverListsThem) {
    for (const int bus : {3, 5}) add_amd_card(bus, mi210, 100);
    write("class/kfd/kfd/topology/nodes/0/properties", "simd_count 0\nlocation_id 0");
    write("class/kfd/kfd/topology/nodes/2/properties", "simd_count 416\nlocation_id 1280");
    write("class/kfd/kfd/topology/nodes/10/properties", "simd_count 416\nlocation_id 768");

    start({{"ROCR_VISIBLE_DEVICES", "0"}});

    EXPECT_THAT(identities(), ElementsAre("0000:05:00.0", "model"));
}

TEST_F(AmdGpus, TheSecondDieOfAnMi250IsMeteredByTheFirst) {
    add_amd_card(1, mi250, 500);
    add_amd_card(2, mi250, std::nullopt);
    add_amd_card(3, mi250, 400);
    add_amd_card(4, mi250, 0);

    start({{"ROCR_VISIBLE_DEVICES", "0,1,3"}});

    EXPECT_THAT(identities(), ElementsAre("0000:01:00.0", "0000:03:00.0", "model"));
    EXPECT_THAT(hardware.gpus.usable, Each(Field(&Gpu::board_share, 0.5)));
}

TEST_F(AmdGpus, APartitionIsASlotWithItsShareOfTheBoardWhoeverHasTheOthers) {
    add_amd_card(3, "0x74a1", 600);
    write("devices/0000:03:00.0/current_compute_partition", "CPX");
    write("class/kfd/kfd/topology/nodes/2/properties", "simd_count 152\nlocation_id 768");
    write("class/kfd/kfd/topology/nodes/3/properties", "");
    write("class/kfd/kfd/topology/nodes/4/properties", "simd_count 152\nlocation_id 770");

    start();

    EXPECT_THAT(hardware.gpus.usable,
                ElementsAre(Field(&Gpu::visible_as, "0"), Field(&Gpu::visible_as, "1")));
    EXPECT_THAT(hardware.gpus.usable, Each(Field(&Gpu::board_share, 0.125)));
    EXPECT_THAT(identities(), ElementsAre("0000:03:00.0", "model"));
}

TEST_F(AmdGpus, AProcessorsOwnGraphicsIsNoSlotBesideARealGpu) {
    write(add_amd_card(3, "0x15bf", 40) + "in1_label", "vddnb");
    add_amd_card(5, mi210, 200);

    start();

    EXPECT_THAT(hardware.gpus.usable, ElementsAre(Field(&Gpu::visible_as, "1")));
}

TEST_F(AmdGpus, ThreadsThatNoHeldApuCoversAreEstimated) {
    add_amd_card(3, "0x74a0", 400);
    duty.cpus_under_gpus = {0};

    start();

    EXPECT_THAT(identities(), ElementsAre("0000:03:00.0", "model"));
    EXPECT_EQ(meters["model"].cpu_threads, 1);
}

TEST_F(AmdGpus, RaplIsNotAddedToAnApu) {
    write(add_amd_card(3, "0x15bf", 40) + "in1_label", "vddnb");
    add_zone("intel-rapl:0", "package-0");

    start();

    EXPECT_THAT(identities(), ElementsAre("0000:03:00.0"));
}

TEST_F(AmdGpus, AnApuTakesThePlaceOfTheProcessorsEstimate) {
    add_amd_card(3, "0x74a0", 400);

    start();

    EXPECT_THAT(identities(), ElementsAre("0000:03:00.0"));
}

TEST_F(AmdGpus, ASensorThatStaysAtZeroGivesAnEstimateOrNothingButNeverZero) {
    write(add_amd_card(3, mi210, 0) + "power1_cap", 300 * joule);
    add_amd_card(5, mi210, 0);
    start();

    run_until(1);

    EXPECT_THAT(sources("0000:03:00.0"), ElementsAre(estimated));
    EXPECT_EQ(joules()["0000:03:00.0"], 300);
    EXPECT_THAT(sources("0000:05:00.0"), ElementsAre(missing));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("give no power"), HasSubstr("give no power")));
}

TEST_F(AmdGpus, UnderAWholeNodeMeterNothingIsEstimated) {
    write(add_amd_card(3, mi210, 0) + "power1_cap", 900 * joule);
    set_cray({{"energy", 0}});
    start();

    set_cray({{"energy", 500}});
    run_until(1);

    EXPECT_THAT(joules(), ElementsAre(Pair("rest of node", 500)));
}

TEST_F(OneGpu, PowerIsIntegratedByTrapezoidsOverTheRealTimes) {
    gpu.has_counter = false;
    add_gpu(gpu.sensors());
    start();

    gpu.watts = 300;
    sample_at(1);
    sample_at(4);

    EXPECT_EQ(joules()["GPU-a"], 1100);
    EXPECT_EQ(meters["GPU-a"].method, "NVML's power readings, integrated");
}

TEST_F(OneGpu, PowerIsSampledTenTimesForEachRow) {
    gpu.has_counter = false;
    add_gpu(gpu.sensors());
    start();

    run_until(0.35);
    gpu.watts = 600;
    run_until(0.55);
    gpu.watts = 100;
    run_until(2);

    EXPECT_NEAR(joules()["GPU-a"], 300, 1e-3);
    EXPECT_EQ(rows["GPU-a"].size(), 2U);
}

TEST(AJobOfThreeSeconds, IsWithinTwoPercentWheneverItStartsAndHoweverItsGpuIsRead) {
    Random random(1);
    for (int trial = 0; trial < 400; ++trial) {
        Node node;
        node.gpu = {.watts = 20, .has_counter = trial % 2 == 0};
        node.add_gpu(node.gpu.sensors());
        node.start();
        const Time start = 1 + random.fraction();
        const Time end = start + 3 + random.fraction() / 10;

        // In half of the trials, jobs on another GPU start and end just before this one does.
        const auto run_until = [&](Time edge) {
            node.run_until(edge - random.fraction() / 10);
            if (trial % 4 >= 2) node.note_job_edge("GPU-b");
            node.run_until(edge);
        };

        run_until(start);
        node.note_job_edge();
        node.gpu.watts = 400;
        run_until(end);
        node.gpu.watts = 20;
        node.note_job_edge();
        node.run_until(end + 2);

        const double drawn = 400 * (end - start);
        ASSERT_NEAR(node.joules(start, end)["GPU-a"], drawn, 0.02 * drawn) << trial;
    }
}

TEST_F(OneGpu, AWindowShorterThanTheCountersStepIsNotZeroButWaitsForTheStep) {
    add_gpu(gpu.sensors());
    start();

    gpu.is_stuck = true;
    run_until(0.05);
    note_job_edge();
    gpu.joules += 15;
    run_until(0.2);

    ASSERT_THAT(sources("GPU-a"), ElementsAre(counter));
    EXPECT_EQ(joules()["GPU-a"], 15);
}

TEST_F(OneGpu, ACounterThatFallsIsFilledFromPowerAndCountsOn) {
    add_gpu(gpu.sensors());
    start();

    run_until(1.5);
    gpu.joules = 0;
    run_until(3);

    EXPECT_THAT(sources("GPU-a"), ElementsAre(counter, sampled, counter));
    EXPECT_EQ(joules()["GPU-a"], 300);
}

TEST_F(OneGpu, ACounterThatSticksGivesWayToPowerUntilItMovesAgain) {
    add_gpu(gpu.sensors());
    start();

    run_until(1);
    gpu.is_stuck = true;
    run_until(4);
    gpu.is_stuck = false;
    run_until(6);

    EXPECT_THAT(sources("GPU-a"), ElementsAre(counter, sampled, sampled, sampled, counter));
    EXPECT_NEAR(joules()["GPU-a"], 600, 1e-3);
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("does not move")));
    EXPECT_EQ(meters["GPU-a"].method,
              "NVML's energy counter, or else NVML's power readings, integrated");
}

TEST_F(OneGpu, ALostOneIsMissingAndIsToldOfOnce) {
    GpuSensors sensors = gpu.sensors();
    sensors.rated_watts = 300;
    add_gpu(sensors);
    start();

    run_until(1);
    gpu.trouble = {.failure = "code 15", .is_lost = true};
    run_until(3);

    EXPECT_THAT(sources("GPU-a"), ElementsAre(counter, missing, missing));
    EXPECT_THAT(lost, ElementsAre("GPU-a"));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("n1: GPU-a is lost (code 15)")));
}

TEST_F(OneGpu, AHungOneIsMissingUntilItAnswersButIsNotLost) {
    add_gpu(gpu.sensors());
    start();

    run_until(1);
    gpu.trouble = {.failure = "no answer", .is_hung = true};
    run_until(2);
    gpu.trouble.reset();
    run_until(4);

    EXPECT_THAT(sources("GPU-a"), ElementsAre(counter, missing, missing, counter));
    EXPECT_EQ(joules()["GPU-a"], 200);
    EXPECT_THAT(lost, IsEmpty());
}

TEST_F(OneGpu, ItsRatedPowerIsTheLastResort) {
    add_gpu({.rated_watts = 250});
    start();

    run_until(1.04);
    note_job_edge();

    EXPECT_THAT(sources("GPU-a"), ElementsAre(estimated, estimated));
    EXPECT_EQ(joules()["GPU-a"], 260);
    EXPECT_EQ(meters["GPU-a"].method, "their rated power");
}

TEST_F(OneGpu, AnEstimateRisesFromIdleToTheLimitWithUtilisation) {
    add_gpu({.limit_microwatts = [] { return Answer{200 * joule}; },
             .busy_percent = [] { return Answer{50}; },
             .rated_watts = 999});
    start();

    run_until(1);

    EXPECT_NEAR(joules()["GPU-a"], 24 + (200 - 24) * 0.5, 1e-3);
    EXPECT_EQ(meters["GPU-a"].method, "their power limit and utilisation");
}

TEST(Inventory, HasEachGpusPowerLimitAndRestingPowerAndAMigDevicesShareOfThem) {
    const auto tests = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    setenv("FAKE_GPUS", "Cut,1,40,400,counter;Overlapping,2,40,400,counter;Mute,3,8,9,nothing", 1);
    setenv("FAKE_MIG", "1 10;2 40 40", 1);

    const Hardware found = find_hardware({{"BERTH_NVML_LIBRARY", tests / "libfake_nvml.so"}});

    std::vector<std::pair<double, double>> watts;
    watts.reserve(found.inventory.gpus.size());
    for (const Gpu& gpu : found.inventory.gpus) {
        watts.emplace_back(gpu.limit_watts, gpu.resting_watts);
    }
    EXPECT_THAT(watts, ElementsAre(Pair(100, 50), Pair(200, 100), Pair(200, 100), Pair(0, 0)));
}

/// A Cray node with RAPL and a GPU, whose power wanders and whose meters fail for a few seconds at
/// a time. The package's counter wraps every half a minute or so.
class UnsteadyNode : public Node {
public:
    static constexpr Microjoules range = 6000 * joule;

    explicit UnsteadyNode(std::uint64_t seed) : random(seed) {
        add_zone("intel-rapl:0", "package-0", 0, range);
        set_cray({{"energy", 0}});
        add_gpu(gpu.sensors());
        on_time_passing = [this](Seconds passed) { draw(passed); };
        start();
    }

    Random random;
    bool may_fail = true;
    Microjoules package_drew = 0;
    Microjoules node_drew = 0;

private:
    bool fails(int& streak) {
        streak = may_fail && streak < 5 && random.below(3) == 0 ? streak + 1 : 0;
        return streak > 0;
    }

    void draw(Seconds passed) {
        if (passed == 0) return;
        const Microjoules by_package = from_watts(50 + 300 * random.fraction(), passed);
        package_drew += by_package;
        node_drew += by_package + from_watts(gpu.watts + 5 + 100 * random.fraction(), passed);

        set_zone("intel-rapl:0", fails(streaks_[0]) ? "" : std::to_string(package_drew % range));
        write("cray/pm_counters/energy",
              fails(streaks_[1]) ? "" : fmt::format("{} J", node_drew / joule));
        gpu.trouble =
            fails(streaks_[2]) ? std::optional(Answer{.failure = "timeout"}) : std::nullopt;
    }

    std::array<int, 3> streaks_{};
};

void expect_unbroken(const std::vector<record::EnergyRow>& rows, Time end) {
    Time reached = 0;
    for (const record::EnergyRow& row : rows) {
        ASSERT_EQ(row.start, reached);
        ASSERT_GE(row.microjoules, 0);
        reached = row.end;
    }
    EXPECT_EQ(reached, end);
}

TEST(AnyRun, HasRowsThatCoverItAndSumToWhatWasDrawnThroughWrapsAndMissedReads) {
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
        SCOPED_TRACE(seed);
        UnsteadyNode node(seed);

        while (node.package_drew < 2 * UnsteadyNode::range) {
            node.run_until(node.now +
                           node.random.exponential(node.random.below(2) == 0 ? 0.05 : 2));
            node.note_job_edge();
        }
        node.may_fail = false;
        node.run_until(node.now + 3);
        node.sample_at(node.now + 0.5, true);

        for (const auto& [identity, rows] : node.rows) expect_unbroken(rows, node.now);
        auto joules = node.joules();
        EXPECT_NEAR(joules[package], to_joules(node.package_drew), 1e-7);
        EXPECT_NEAR(joules["GPU-a"], node.gpu.watts * node.now, 1e-3);
        EXPECT_NEAR(joules[package] + joules["GPU-a"] + joules["rest of node"],
                    std::floor(to_joules(node.node_drew)), 1e-7);
    }
}

}  // namespace
}  // namespace berth::runtime
