#include "base/text.hpp"

#include <gmock/gmock.h>

#include "base/input/text_file.hpp"
#include "base/suggest.hpp"
#include "tests/support/files.hpp"

namespace berth {
namespace {

using namespace berth::testing;
using namespace std::string_view_literals;

using ::testing::HasSubstr;

std::string text_saved_as(std::string_view bytes, std::size_t largest = largest_text_file) {
    const ScratchFolder scratch;
    return read_text_file(write_file(scratch.path() / "t.csv", bytes), "a table", largest);
}

TEST(TextFile, ReadsTheSameInEachEncoding) {
    for (const std::string_view bytes :
         {"µ€\n"sv, "\xEF\xBB\xBFµ€\n"sv, "\xEF\xBB\xBF\xEF\xBB\xBFµ€\n"sv, "\xB5\x80\n"sv,
          "\xFF\xFE\xB5\0\xAC\x20\n\0"sv, "\xFE\xFF\0\xB5\x20\xAC\0\n"sv}) {
        EXPECT_EQ(text_saved_as(bytes), "µ€\n");
    }
}

TEST(TextFile, MayBeEmpty) {
    for (const char* bytes : {"", "\xEF\xBB\xBF", "\xFF\xFE"}) EXPECT_EQ(text_saved_as(bytes), "");
}

TEST(TextFile, HasOneNewlineForEachLineEndOfAnyKind) {
    EXPECT_EQ(text_saved_as("a\r\nb\rc\n\r\r\nd\r"), "a\nb\nc\n\n\nd\n");
}

TEST(TextFile, ThatIsNotTextIsRefused) {
    for (const std::string_view bytes :
         {"a\0b\0"sv, "\x81\x8D"sv, "\xFF\xFE\0\xDC\n\0"sv, "\xFF\xFE\n\0\n"sv}) {
        EXPECT_THAT(complaint_of([&] { text_saved_as(bytes); }),
                    HasSubstr("t.csv: is not plain text"));
    }
}

TEST(TextFile, StaysWithinItsLimitOnceConverted) {
    EXPECT_EQ(text_saved_as("\x80\x80", 6), "€€");
    EXPECT_THAT(complaint_of([] { text_saved_as("\x80\x80", 5); }), HasSubstr("save it as UTF-8"));
}

TEST(ValidUtf8, MarksEachByteThatIsNotPartOfACharacter) {
    EXPECT_EQ(valid_utf8("é学🙂"), "é学🙂");
    EXPECT_EQ(valid_utf8("a\xFFé\xE5\xAD"), "a?é??");
    EXPECT_EQ(valid_utf8("\xC0\xAF"), "??");            // overlong
    EXPECT_EQ(valid_utf8("\xED\xA0\x80"), "???");       // a surrogate
    EXPECT_EQ(valid_utf8("\xF4\x90\x80\x80"), "????");  // past the last code point
}

TEST(Printable, KeepsNoControlCharacterButNewlineAndTab) {
    EXPECT_EQ(printable("\x1B[0m\0\r\n\t"sv), "?[0m??\n\t");
    EXPECT_EQ(on_one_line("a\n\tb"), "a  b");
}

TEST(DisplayWidth, CountsATerminalsColumns) {
    EXPECT_EQ(display_width("2 µs"), 4);
    EXPECT_EQ(display_width("学習"), 4);
    EXPECT_EQ(display_width("e\u0301"), 1);
}

TEST(CutToWidth, SplitsNoCharacterAndKeepsItsAccent) {
    EXPECT_EQ(cut_to_width("学習", 3), "学");
    EXPECT_EQ(cut_to_width("e\u0301x", 1), "e\u0301");
    EXPECT_EQ(cut_to_width("ab", 5), "ab");
}

TEST(IsListed, MatchesWholeWords) {
    EXPECT_TRUE(is_listed("bash", "sh bash zsh"));
    EXPECT_FALSE(is_listed("ash", "sh bash zsh"));
    EXPECT_FALSE(is_listed("", "sh  bash"));
}

TEST(Suggest, NamesANearWordOrElseAll) {
    EXPECT_EQ(suggest("rnaks", {"name", "ranks"}), "did you mean \"ranks\"?");
    EXPECT_EQ(suggest("queue", {"name", "ranks"}), "use one of name, ranks");
}

}  // namespace
}  // namespace berth
