#include "launcher/terminal/log_screen.hpp"

#include <array>

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "policies/core/random.hpp"

namespace berth::launcher {
namespace {

std::string left_by(std::string_view log) {
    LogScreen screen;
    screen.write(log);
    return screen.take_all();
}

TEST(LogScreen, LeavesTheLastStateOfABar) {
    EXPECT_EQ(left_by("\r  0%|  |\r 50%|█ |\r100%|██|\ndone"), "100%|██|\ndone\n");
}

TEST(LogScreen, FollowsKerasBackspacesAndDropsItsColours) {
    EXPECT_EQ(left_by("1/2 loss: 9\b\b\b\b\b\b\b\b\b\b\b\033[1m2/2\033[0m loss: 3\n"),
              "2/2 loss: 3\n");
}

TEST(LogScreen, KeepsNestedBarsUnsettledUntilTheOuterOneEnds) {
    LogScreen screen;
    screen.write("start\n\rout 0\n\rin 0\033[A\n\rin 1\033[A\rout 1");

    EXPECT_EQ(screen.unsettled(), (std::vector<std::string>{"start", "out 1", "in 1"}));
    screen.write("\n\r    \033[A\rout 2\nend\n");
    EXPECT_EQ(screen.take_settled(), "start\nout 2\n");
    EXPECT_EQ(screen.take_all(), "end\n");
}

TEST(LogScreen, ErasesLinesAsRichDoes) {
    EXPECT_EQ(left_by("a long one\nand another\r\033[2K\033[1A\033[2Ka\nb\n"), "a\nb\n");
}

TEST(LogScreen, CannotReachLinesThatAreSettled) {
    LogScreen screen;
    screen.write("kept\n");
    EXPECT_EQ(screen.take_settled(), "kept\n");
    screen.write("\033[99A\033[2Kover");
    EXPECT_EQ(screen.take_all(), "over\n");
}

TEST(LogScreen, GivesPlainTextWhateverTheBytesAndWhereverTheyAreCut) {
    constexpr auto parts = std::to_array<std::string_view>({"\033",
                                                            "\033[",
                                                            "[",
                                                            "]",
                                                            "A",
                                                            "B",
                                                            "G",
                                                            "K",
                                                            "m",
                                                            "2",
                                                            "99999999999999999999",
                                                            "-",
                                                            "\r",
                                                            "\n",
                                                            "\b",
                                                            "\a",
                                                            "\t",
                                                            "█",
                                                            "\xE2",
                                                            "\x96",
                                                            "\xF0",
                                                            "\xFF",
                                                            "\xC2\x9B",
                                                            {"\0", 1}});
    Random random(1);
    for (int round = 0; round < 2000; ++round) {
        std::string log;
        for (int part = 0; part < 30; ++part) log += parts.at(random.below(parts.size()));
        LogScreen bytewise;
        for (const char byte : log) bytewise.write({&byte, 1});

        const std::string shown = left_by(log);

        ASSERT_EQ(shown, printable(shown));
        ASSERT_EQ(shown.find("\xC2\x9B"), std::string::npos);
        ASSERT_EQ(bytewise.take_all(), shown);
    }
}

}  // namespace
}  // namespace berth::launcher
