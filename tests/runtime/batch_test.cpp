#include <fmt/format.h>
#include <gmock/gmock.h>

#include "policies/core/random.hpp"
#include "runtime/batch/file_lines.hpp"
#include "runtime/batch/results_file.hpp"
#include "runtime/engine/serving/batch_watch.hpp"
#include "runtime/llm/event_relay.hpp"
#include "runtime/llm/prompt_blocks.hpp"
#include "tests/support/files.hpp"

namespace berth::runtime {
namespace {

TEST(FileLines, GivesEachLineItsPlaceWhereverTheReadsEnd) {
    const ScratchFolder folder;
    for (std::uint64_t seed = 0; seed < 4; ++seed) {
        Random random(seed);
        std::string text;
        std::vector<std::pair<std::size_t, std::size_t>> expected;
        for (std::size_t number = 1; text.size() < 3'000'000; ++number) {
            const std::size_t length =
                random.below(4) == 0 ? 0 : random.below(600'000 * (seed + 1));
            if (length > 0) expected.emplace_back(number, length);
            text += std::string(length, 'x') + (random.below(2) == 0 ? "\r\n" : "\n");
        }
        if (seed % 2 == 1) text.pop_back();
        const Descriptor file = Descriptor::open(testing::write_file(folder.path() / "f", text), 0);
        std::vector<std::pair<std::size_t, std::size_t>> found;
        each_line(file, "f", text.size(), "", [&](const FileLine& line) {
            found.emplace_back(line.number, line.text.size());
            EXPECT_TRUE(text.compare(line.offset, line.text.size(), line.text) == 0);
        });
        EXPECT_EQ(found, expected);
    }
}

TEST(ResultsFile, HasEachRowOnceAfterACrashAtAnyByte) {
    const ScratchFolder folder;
    const auto row_of = [](std::size_t number) {
        return result_row(std::to_string(number), number, {wire::Status::ok, {"{\n\"a\": \"}\"}"}});
    };
    const std::string whole = row_of(0) + row_of(1);
    for (std::size_t cut = 0; cut < whole.size(); ++cut) {
        for (const std::string& zeros : {std::string(), std::string(9, '\0') + "}\n"}) {
            const auto path =
                testing::write_file(folder.path() / "r", whole.substr(0, cut) + zeros);
            std::size_t kept = 0;
            ResultsFile results(path,
                                [&](const ResultKey& key) { EXPECT_EQ(key.fingerprint, kept++); });
            for (std::size_t number = kept; number < 2; ++number) results.add(row_of(number));
            results.add(row_of(2));
            results.write_all();
            EXPECT_EQ(read_text_file(path, "results"), whole + row_of(2)) << cut;
        }
    }
}

TEST(ResultsFile, SaysThatItCannotBeWritten) {
    const ScratchFolder folder;
    ResultsFile results(folder.path() / "gone" / "r", [](const ResultKey& /*key*/) {});
    results.add("a\n");
    EXPECT_THROW(results.write_all(), std::runtime_error);
}

TEST(BatchWatch, LeavesTheLoadingOfModelsOutOfItsEstimate) {
    BatchWatch watch({1000, {.left = {900}, .bytes_left = 9000}}, 0);
    record::ServiceRow row;
    watch.add({.left = {900}, .bytes_left = 9000}, 300);
    watch.describe_in(row, 300);
    EXPECT_TRUE(std::isnan(row.batch_ends_at));
    watch.add({.left = {800}, .bytes_left = 8000}, 600);
    watch.describe_in(row, 600);
    EXPECT_DOUBLE_EQ(row.batch_ends_at, 600 + (8 * 600));
    watch.add({.left = {600}, .bytes_left = 6000}, 620);
    watch.describe_in(row, 620);
    EXPECT_EQ(row.batch_done, 400);
    EXPECT_DOUBLE_EQ(row.batch_ends_at, 680);
}

TEST(EventRelay, AddsUpTheCountsOfChoicesButNotRunningTotals) {
    const auto counted = [](const std::vector<std::pair<std::string, int>>& events) {
        EventRelay relay(false);
        for (const auto& [choices, tokens] : events) {
            std::ignore = relay.take(
                fmt::format(
                    R"(data: {{"choices":[{}],"usage":{{"prompt_tokens":5,"completion_tokens":{}}}}})"
                    "\n\n",
                    choices, tokens),
                0);
        }
        return relay.usage.value_or(wire::Usage{}).completion_tokens;
    };
    const std::string last = R"({"finish_reason":"stop"})";
    EXPECT_EQ(counted({{"", 20}, {"", 15}}), 35);
    EXPECT_EQ(counted({{last, 20}, {last, 15}}), 35);
    EXPECT_EQ(counted({{"{}", 1}, {"{}", 2}, {last, 3}, {"", 3}}), 3);
}

Prompt prompt_with(const std::string& content) {
    const std::string body = fmt::format(R"({{"messages":[{{"content":"{}"}}]}})", content);
    return prompt_of({wire::chat_route, wire::JsonSpan::of(body)});
}

TEST(PromptBlocks, AreSharedUpToTheFirstDifference) {
    const std::string text(2000, 'a');
    const Prompt one = prompt_with(text + "b" + text);
    const Prompt other = prompt_with(text + "c" + text);
    ASSERT_EQ(one.blocks.size(), 16U);
    for (std::size_t i = 0; i < one.blocks.size(); ++i) {
        EXPECT_EQ(one.blocks[i] == other.blocks[i], i < 7);
    }
}

TEST(PromptBlocks, CountAnImageAsAboutAThousandTokensAndTellImagesApart) {
    const std::string image = "data:image/png;base64," + std::string(1'000'000, 'A');
    EXPECT_NEAR(prompt_with(image).tokens, 1000, 100);
    EXPECT_NE(prompt_with(image + "B").blocks[1], prompt_with(image + "C").blocks[1]);
}

}  // namespace
}  // namespace berth::runtime
