#include <gmock/gmock.h>

#include "wire/openai/events.hpp"
#include "wire/openai/request.hpp"

namespace berth::wire {
namespace {

TEST(JsonSpan, SaysWhereATextStopsBeingJson) {
    for (const auto& [text, words] : std::vector<std::pair<std::string, std::string>>{
             {"", "a value before the end"},
             {"{'a': 1}", "a name in double quotes at byte 2"},
             {"[1,]", "a value at byte 4"},
             {"[01]", "a comma or ] at byte 3"},
             {"\"a\nb\"", "closing quote at byte 3"},
             {R"("\x")", "a valid escape at byte 3"},
             {R"("\u12")", "a hex digit at byte 6"},
             {"{} {}", "nothing more at byte 4"},
             {std::string(100'000, '['), "less nesting"}}) {
        EXPECT_THAT([&text = text] { std::ignore = JsonSpan::of(text); },
                    ::testing::ThrowsMessage<ProtocolError>(::testing::HasSubstr(words)));
    }
}

TEST(JsonSpan, SeesAQuoteAnEscapeOrAControlAnywhereInALongString) {
    for (std::size_t place = 1; place < 100; ++place) {
        const auto passes_with = [&](std::string_view inserted) {
            const std::string text = ('"' + std::string(100, 'a') + '"').insert(place, inserted);
            return JsonSpan::if_valid(text).is_string();
        };
        EXPECT_TRUE(passes_with(R"(é\")")) << place;
        EXPECT_FALSE(passes_with("\"")) << place;
        EXPECT_FALSE(passes_with("\\")) << place;
        EXPECT_FALSE(passes_with("\n")) << place;
    }
}

TEST(JsonSpan, FindsTheLastMemberOfANameHoweverItIsEscaped) {
    const JsonSpan value =
        JsonSpan::of(R"( {"a": 1, "b": {"a": 2}, "\u0061": 3, "c": -Infinity} )");
    EXPECT_EQ(value["a"].integer(), 3);
    EXPECT_EQ(value["b"]["a"].integer(), 2);
    EXPECT_EQ(value["c"].integer(), std::nullopt);
    EXPECT_TRUE(value["d"]["e"].is_absent_or_null());
}

TEST(OpenAiRequest, AsksForAStreamsUsageAndKeepsTheOtherOptions) {
    const JsonSpan body = JsonSpan::of(
        R"({"messages": [1], "stream": true, "stream_options": {"x": 1.0}, "model": "a", "tools": [2]})");
    const OpenAiRequest streamed(chat_route, body);
    EXPECT_FALSE(streamed.wants_usage());
    EXPECT_THAT(streamed.prompt(), ::testing::ElementsAre("[2]", "[1]"));
    EXPECT_EQ(streamed.body_for("b"), R"({"model":"b","messages":[1],"stream":true,"tools":[2],)"
                                      R"("stream_options":{"include_usage":true,"x":1.0}})");
    EXPECT_EQ(OpenAiRequest(chat_route, body, false).body_for("b"),
              R"({"model":"b","messages":[1],"tools":[2]})");
}

TEST(StreamEvent, HasATokenOnlyIfTheModelHasSaidSomething) {
    const auto has_token = [](const std::string& choice) {
        return read_event(R"(data: {"choices":[)" + choice + "]}\n\n").has_token;
    };
    EXPECT_FALSE(has_token(R"({"delta":{"role":"assistant","content":"","tool_calls":[]}})"));
    EXPECT_FALSE(has_token(R"({"text":"","finish_reason":"stop"})"));
    EXPECT_TRUE(has_token(R"({"delta":{"content":null,"reasoning_content":"a"}})"));
    EXPECT_TRUE(has_token(R"({"delta":{"tool_calls":[{}]}})"));
    EXPECT_TRUE(has_token(R"({"text":"a"})"));
}

TEST(StreamEvent, IsOfUsageAloneOnlyIfItHasNoChoice) {
    const std::string usage =
        R"("usage":{"prompt_tokens":3,"prompt_tokens_details":{"cached_tokens":9}}})";
    const StreamEvent alone = read_event(R"(data:{"choices":[],)" + usage + "\r\n\r\n");
    EXPECT_EQ(alone.kind, StreamEvent::Kind::usage);
    EXPECT_EQ(alone.usage.value_or(Usage{}).cached_tokens, 3);
    EXPECT_EQ(read_event(R"(data: {"choices":[{}],)" + usage + "\n\n").kind,
              StreamEvent::Kind::chunk);
    EXPECT_EQ(read_event("data: {\"error\":{}}\n\n").kind, StreamEvent::Kind::error);
}

}  // namespace
}  // namespace berth::wire
