#include "tests/fuzz/llm_targets.hpp"

#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "runtime/batch/batch_file.hpp"
#include "runtime/batch/results_file.hpp"
#include "runtime/llm/event_relay.hpp"
#include "runtime/llm/prompt_blocks.hpp"
#include "tests/fuzz/promises.hpp"
#include "tests/support/files.hpp"

namespace berth::testing {
namespace {

using nlohmann::json;
using wire::JsonSpan;

/// Whether the text may come near berth's limit on nesting.
bool is_deep(std::string_view bytes) {
    return std::ranges::count(bytes, '[') + std::ranges::count(bytes, '{') > 200;
}

/// The library also passes over a byte-order mark, and stops at a zero byte.
bool is_json_to_the_library(std::string_view bytes) {
    return !bytes.starts_with('\xEF') && bytes.find('\0') == std::string_view::npos &&
           !is_deep(bytes) && json::accept(bytes);
}

/// Whether the text has none of what berth leaves to the replica: odd numbers, and encodings.
bool is_plain(std::string_view bytes) {
    const auto has = [&](std::string_view part) {
        return bytes.find(part) != std::string_view::npos;
    };
    return bytes.size() < 200 && !has("N") && !has("I") && !has("\\u") && !has("e") && !has("E") &&
           std::ranges::all_of(bytes, [](unsigned char byte) { return byte < 0x80; });
}

std::string relayed(std::string_view bytes, std::size_t piece) {
    runtime::EventRelay relay(false);
    std::string events;
    for (std::size_t start = 0; start < bytes.size(); start += piece) {
        events += relay.take(bytes.substr(start, piece), 1);
    }
    return events + (relay.may_end() && !relay.is_done ? "!" : "");
}

}  // namespace

void openai_request(std::string_view bytes) {
    const JsonSpan body = JsonSpan::if_valid(bytes);
    const bool is_json = is_json_to_the_library(bytes);
    require(!is_json || !body.text().empty(), "JSON was refused");
    require(body.text().empty() || !is_plain(bytes) || json::accept(bytes), "no JSON was taken");
    std::ignore = wire::models_in(bytes);
    std::ignore = wire::read_usage(body["usage"]);
    std::ignore = wire::openai_problem({wire::Status::failed, {std::string(bytes)}});
    is_taken<wire::ProtocolError>([&] {
        const wire::OpenAiRequest request(wire::chat_route, body);
        require(runtime::prompt_of(request).tokens >= 1, "a prompt has no tokens");
        if (!is_json) return;
        json expected = json::parse(bytes);
        expected["model"] = "other";
        if (request.is_streamed()) expected["stream_options"]["include_usage"] = true;
        require(json::parse(request.body_for("other")) == expected, "a request changed");
    });
}

void openai_events(std::string_view bytes) {
    const std::string whole = relayed(bytes, bytes.size() + 1);
    require(whole == relayed(bytes, 1) && whole == relayed(bytes, 7), "the pieces mattered");
}

void batch_file(std::string_view bytes) {
    static const ScratchFolder folder;
    if (is_deep(bytes)) return;
    const std::filesystem::path path =
        write_file(folder.path() / "lines.jsonl", std::string(bytes));
    is_taken<InputError>([&] { runtime::ResultsFile(path, [](const runtime::ResultKey&) {}); });
    is_taken<InputError>([&] {
        runtime::BatchFile file(path, {.name = "m", .models = {{"m", {}}}}, std::array{1.0});
        for (const auto& entry : file.entries()) {
            const runtime::BatchLine line = file.read(entry);
            const std::string row = runtime::result_row(
                line.custom_id, line.fingerprint, {wire::Status::ok, {line.request.body_for("m")}});
            require(row.find('\n') == row.size() - 1, "a row is not one line");
            const auto key = runtime::ResultKey::read(row);
            require(key && file.mark_done(*key), "a row does not mark its line");
        }
        require(file.order_for(0).empty(), "a line is left");
    });
}

}  // namespace berth::testing
