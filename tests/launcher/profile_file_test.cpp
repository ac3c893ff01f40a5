#include "launcher/config/profile_file.hpp"

#include <gmock/gmock.h>

#include "tests/support/files.hpp"

namespace berth::launcher {
namespace {

using namespace berth::testing;

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Profile profile_from(std::string_view text) {
    const ScratchFolder scratch;
    return read_profile(write_file(scratch.path() / "p.csv", text));
}

TEST(ProfileFile, ReadsTheSameHoweverASpreadsheetSavedIt) {
    for (const char* text : {
             "node,slot,score_compute\na,0,1\na,1,1.25\n",
             "node,score_compute\na,1\na,1.25",
             "\xEF\xBB\xBFNode;Slot;Score Compute\r\na;0;1\r\na;1;1,250\r\n",
             "score_compute\tnode\tslot\r1\ta\t0.0\r1.25\ta\t1.0\r",
             "Ours,,\n\n# May\nnode, score_compute,\n\"a\",\"1\",\n,,\n a ,\"1,25\",\n",
         }) {
        SCOPED_TRACE(text);

        const Profile profile = profile_from(text);

        EXPECT_THAT(profile.classes, ElementsAre("compute"));
        ASSERT_EQ(profile.rows.size(), 2);
        EXPECT_EQ(profile.rows[1].node, "a");
        EXPECT_EQ(profile.rows[1].slot, 1);
        EXPECT_THAT(profile.rows[1].scores, ElementsAre(1.25));
    }
}

TEST(ProfileFile, EachFaultIsNamedWithItsLine) {
    const std::vector<std::pair<std::string, std::string>> faults{
        {"host,score_a\nx,1\n", "p.csv:1: no header with the column \"node\""},
        {"node,score_a\nx,1\ny,2\nTotal,3\n", "p.csv:4: this row sums up the others"},
        {"score_a,node\n1,x\n#DIV/0!,y\n", "p.csv:3: score_a is \"#DIV/0!\""},
        {"node,slot\nx,1\n", "p.csv:1: the header names no scores"},
        {"node,score_a\n", "p.csv:1: there are no rows"},
        {"node,score_a\nx,0\n", "p.csv:2: score_a is \"0\""},
        {"node,score_a\n\nx,nan\n", "p.csv:3: score_a is \"nan\""},
        {"node,score_a\nx\n", "p.csv:2: score_a is empty"},
        {"node,score_a\nx,1,25\n", "p.csv:2: the row has 3 cells"},
        {"node,score_a\nx,\"1,250\"\n", "could mark decimals or thousands"},
        {"node,score_a\n\"x,1\ny,1\n", "p.csv:2: a quote is opened and never closed"},
        {"node,slot,score_a\nx,0,1\nx,0,2\n", "p.csv:3: slot x:0 already has a row, on line 2"},
        {"node,score_a,Score_A\nx,1,1\n", "two columns are named"},
    };
    for (const auto& fault : faults) {
        EXPECT_THAT(complaint_of([&] { profile_from(fault.first); }), HasSubstr(fault.second));
    }
}

}  // namespace
}  // namespace berth::launcher
