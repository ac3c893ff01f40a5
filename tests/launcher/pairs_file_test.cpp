#include "launcher/config/pairs_file.hpp"

#include <gmock/gmock.h>

#include "analysis/replay/scenario.hpp"
#include "policies/cluster/device_kinds.hpp"
#include "tests/support/files.hpp"

namespace berth::launcher {
namespace {

using ::testing::HasSubstr;

class PairsFile : public ::testing::Test {
protected:
    PairsFile() {
        const NodeId node = cluster_.nodes.add({.name = "n"});
        for (const char* name : {"NVIDIA A100-SXM4-40GB", "NVIDIA A100-SXM4-80GB", "NVIDIA A10",
                                 "Tesla P100-PCIE-16GB"}) {
            cluster_.slots.add(with_described_gpu({.node = node}, {name, name}));
        }
    }

    /// Of a compute job beside a memory job, on each slot.
    [[nodiscard]] std::vector<double> speeds_in(std::string_view text) const {
        const Scores scores = equal_scores(cluster_);
        const PairTable pairs = read_pairs("p.csv", text, cluster_, scores);
        const DeviceKinds kinds(cluster_, scores);
        std::vector<double> speeds;
        for (const SlotId slot : cluster_.slots.ids()) {
            speeds.push_back(pairs.speed(kinds.of(slot), ClassId{0}, ClassId{1}));
        }
        return speeds;
    }

    [[nodiscard]] std::vector<double> speeds_with(const std::string& rows) const {
        return speeds_in("device,class_a,class_b,speed_a,speed_b\n" + rows);
    }

private:
    Cluster cluster_;
};

TEST_F(PairsFile, ANameCoversItsOwnModelsAndTheNarrowerOfTwoNamesHolds) {
    const std::string wide = "a100,Compute,memory,0.6,0.9\n";
    const std::string narrow = "A100 80GB,memory,compute,0.9,0.7\n";

    EXPECT_EQ(speeds_with(wide), (std::vector{0.6, 0.6, 0.0, 0.0}));
    EXPECT_EQ(speeds_with(wide + narrow), (std::vector{0.6, 0.7, 0.0, 0.0}));
    EXPECT_EQ(speeds_with(narrow + "gpu,compute,memory,0.5,0.5\n" + wide),
              (std::vector{0.6, 0.7, 0.5, 0.5}));
}

TEST_F(PairsFile, TakesSpareRowsAndAPairInBothOrdersAndAZeroStopsBothJobs) {
    EXPECT_EQ(speeds_with("K80,compute,memory,1,1\nP100,compute,other,1,1\n"
                          "P100,compute,memory,0.6,0.9\nP100,memory,compute,0.9,0.6\n"
                          "A10,compute,memory,0.6,0\n"),
              (std::vector{0.0, 0.0, 0.0, 0.6}));
}

TEST(PairsFileOfAReplay, TwoSweepsOfOneClassBothGetTheMeanOfItsRow) {
    Cluster cluster;
    cluster.slots.add({.node = cluster.nodes.add({.name = "n"})});
    Scores scores = equal_scores(cluster);
    scores[ClassId{0}].name = analysis::class_of_sweep("mixed", "one");
    scores[ClassId{1}].name = analysis::class_of_sweep("mixed", "other");

    const PairTable pairs =
        read_pairs("p.csv", "device,class_a,class_b,speed_a,speed_b\ncpu,mixed,mixed,0.5,1\n",
                   cluster, scores);

    EXPECT_EQ(pairs.speed(DeviceId{}, ClassId{0}, ClassId{1}), 0.75);
}

TEST_F(PairsFile, ReadsWhatASpreadsheetSaves) {
    EXPECT_EQ(
        speeds_in(
            "Pairs;;;;\nSpeed B;Speed A;Class A;Class B;Device\n0,9;0,65;compute;memory;A10\n"),
        (std::vector{0.0, 0.0, 0.65, 0.0}));
}

TEST_F(PairsFile, EachFaultIsNamedWithItsLine) {
    const std::string first = "A100 40GB,compute,memory,0.6,0.9\n";
    for (const auto& [rows, message] : std::vector<std::pair<std::string, std::string>>{
             {first + "A10,compute,memory,fast,1\n", R"(p.csv:3: speed_a is "fast", but must be)"},
             {first + "K80,compute,memory,1,-0.5\n", R"(p.csv:3: speed_b is "-0.5")"},
             {first + "A10,compute,memory,NaN,1\n", R"(p.csv:3: speed_a is "NaN")"},
             {first + "A10,compute,memory,1,\n", "p.csv:3: speed_b is empty"},
             {first + "A10,compute,memory,34.2,1\n", R"(p.csv:3: speed_a is "34.2", which looks)"},
             {first + "A10,compute,memory,1e-300,1\n", "write 0 if the two cannot run together"},
             {first + "A10,,memory,1,1\n", "p.csv:3: class_a is empty"},
             {first + ",compute,memory,1,1\n", "p.csv:3: device is empty"},
             {first + "a100 40gb,memory,compute,0.6,0.9\n", "already has other speeds, on line 2"},
             {first + "A100 SXM4,compute,memory,0.7,0.9\n", "already has other speeds, on line 2"},
             {"K80,compute,memory,1,1\n", R"(p.csv:2: device is "K80", but the slots are)"},
             {"K80,a,b,1,1\nA10,compute,memroy,1,1\n", R"(p.csv:3: class_b is "memroy")"},
             {"", "p.csv"},
         }) {
        EXPECT_THAT(testing::complaint_of([&] { std::ignore = speeds_with(rows); }),
                    HasSubstr(message));
    }
    EXPECT_THAT(testing::complaint_of([&] {
                    std::ignore = speeds_in("device,class_a,class_b,speed_a\nA10,a,b,1\n");
                }),
                ::testing::ContainsRegex("p.csv:1: .*speed_b"));
}

}  // namespace
}  // namespace berth::launcher
