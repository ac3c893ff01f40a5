#include "launcher/config/llm_calls.hpp"

#include <algorithm>

#include "base/input/text_file.hpp"
#include "base/text.hpp"
#include "policies/core/random.hpp"
#include "runtime/batch/batch_line.hpp"

namespace berth::launcher {
namespace {

DraftCall draft_call_in(std::string_view line) {
    const wire::OpenAiRequest request = runtime::BatchLine::read(line).request;
    auto body = analysis::Json::parse(request.body_for(""), nullptr, false);
    if (body.is_discarded()) throw wire::ProtocolError("the body is not JSON");
    return {std::string(request.route()), std::move(body)};
}

}  // namespace

std::string made_up_words(BlockName name, std::size_t count) {
    static const Words words = split(
        "the and for are but not you all any can had her was one our out day get has him his how "
        "man new now old see two way who boy did its let put say she too use air art bed big box "
        "car cat cup dog eat end eye far few job key law low map oil red run sea sun top");
    Random random(name);
    std::string text;
    for (std::size_t i = 0; i < count; ++i) {
        text.append(" ").append(words[random.below(words.size())]);
    }
    return text;
}

std::string made_up_words(const Prompt& prompt, std::uint64_t seed) {
    constexpr unsigned seed_shift = 32;
    auto left = static_cast<std::size_t>(prompt.tokens);
    std::string text;
    for (const BlockName block : prompt.blocks) {
        const std::size_t count = std::min(left, static_cast<std::size_t>(prompt.tokens_per_block));
        text += made_up_words(block ^ (seed << seed_shift), count);
        left -= count;
    }
    return text;
}

DraftCall call_with_prompt(std::string_view route, std::string prompt, std::int64_t output_tokens) {
    // A trace may have an empty answer, which engines refuse to give.
    DraftCall call{std::string(route), {{"max_tokens", std::max<std::int64_t>(output_tokens, 1)}}};
    if (route == wire::chat_route) {
        call.body["messages"].push_back({{"role", "user"}, {"content", std::move(prompt)}});
    } else {
        call.body["prompt"] = std::move(prompt);
    }
    return call;
}

std::vector<DraftCall> read_draft_calls(const std::filesystem::path& path) {
    const std::string text = read_file_or_pipe(path, "a file of requests");
    std::vector<DraftCall> calls;
    Where where{path.string()};
    for (std::string_view rest = text; !rest.empty();) {
        const std::string_view line = rest.substr(0, rest.find('\n'));
        rest.remove_prefix(std::min(rest.size(), line.size() + 1));
        ++where.line;
        try {
            if (!trim(line).empty()) calls.push_back(draft_call_in(line));
        } catch (const wire::ProtocolError& error) {
            where.reject(error.what());
        }
    }
    if (calls.empty()) Where{path.string()}.reject("it has no requests");
    return calls;
}

}  // namespace berth::launcher
