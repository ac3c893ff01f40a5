#include "runtime/batch/batch_line.hpp"

#include <algorithm>
#include <charconv>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "base/unicode.hpp"
#include "record/folder/run_folder.hpp"
#include "wire/openai/answer.hpp"

namespace berth::runtime {
namespace {

using wire::JsonSpan;
using wire::ProtocolError;

constexpr std::string_view id_prefix = "batch_req_";
constexpr std::size_t hash_digits = 16;

constexpr std::string_view form_of_a_line =
    R"(write one request on each line, as in {"custom_id": "1", "method": "POST", )"
    R"("url": "/v1/chat/completions", "body": {...}})";

JsonSpan object_in(std::string_view text) try {
    if (text.find('\0') != std::string_view::npos || valid_utf8(text) != text) {
        throw ProtocolError("this is not UTF-8 text; save the file as UTF-8, and not compressed",
                            wire::Status::none);
    }
    const JsonSpan line = JsonSpan::of(text);
    if (!line.is_object()) throw ProtocolError("this is not a JSON object");
    return line;
} catch (const ProtocolError& error) {
    if (error.status() == wire::Status::none) throw;
    throw ProtocolError(fmt::format("{}; {}", error.what(), form_of_a_line));
}

}  // namespace

BatchLine BatchLine::read(std::string_view text) {
    std::map<std::string_view, JsonSpan> members{
        {"custom_id", {}}, {"method", {}}, {"url", {}}, {"body", {}}};
    object_in(text).each_member([&](JsonSpan name, JsonSpan value) {
        for (auto& [known, its] : members) {
            if (name.is(known)) its = value;
        }
    });
    for (const std::string_view name : {"custom_id", "url", "body"}) {
        if (!members[name].is_absent_or_null()) continue;
        throw ProtocolError(fmt::format(R"(there is no "{}"; {})", name, form_of_a_line));
    }
    std::optional<std::string> custom_id = members["custom_id"].string();
    if (!custom_id) throw ProtocolError(R"("custom_id" must be a string; put it in quotes)");
    if (const JsonSpan method = members["method"];
        !method.is_absent_or_null() && lower_case(method.string().value_or("")) != "post") {
        throw ProtocolError(R"("method" must be "POST")");
    }
    const std::string url = members["url"].string().value_or("");
    if (std::ranges::count(wire::inference_routes, url) == 0) {
        throw ProtocolError(fmt::format(R"("url" is {:.100}, but must be one of {})",
                                        members["url"].text(),
                                        fmt::join(wire::inference_routes, ", ")));
    }
    const JsonSpan body = members["body"];
    return {std::move(*custom_id), wire::OpenAiRequest(url, body, false),
            record::stable_hash(url) ^ record::stable_hash(body.text())};
}

std::string result_row(std::string_view custom_id, std::uint64_t fingerprint,
                       const wire::HttpResponse& response) {
    const auto status = static_cast<int>(response.status);
    const std::string id =
        fmt::format("{}{:016x}{:016x}", id_prefix, fingerprint, record::stable_hash(custom_id));
    std::string error = "null";
    if (response.status != wire::Status::ok) {
        const JsonSpan its = JsonSpan::if_valid(response.payload.body)["error"];
        error =
            fmt::format(R"({{"code":{},"message":{}}})",
                        wire::json_string(its["code"].string().value_or(std::to_string(status))),
                        wire::json_string(its["message"].string().value_or("")));
    }
    // JSON has line breaks only between its tokens.
    std::string body = valid_utf8(response.payload.body);
    std::erase_if(body, [](char letter) { return letter == '\n' || letter == '\r'; });
    return fmt::format(
        R"({{"id":"{0}","custom_id":{1},"response":{{"status_code":{2},"request_id":"{0}",)"
        R"("body":{3}}},"error":{4}}})"
        "\n",
        id, wire::json_string(custom_id), status, body, error);
}

std::optional<ResultKey> ResultKey::read(std::string_view row) {
    std::optional<std::string> id;
    std::optional<std::string> custom_id;
    ResultKey key;
    JsonSpan::if_valid(row).each_member([&](JsonSpan name, JsonSpan value) {
        if (name.is("id")) id = value.string();
        if (name.is("custom_id")) custom_id = value.string();
        if (name.is("error")) key.is_error = !value.is_absent_or_null();
    });
    if (!custom_id || !id || !id->starts_with(id_prefix)) return std::nullopt;
    const std::string_view digits = std::string_view(*id).substr(id_prefix.size(), hash_digits);
    const char* const end = std::to_address(digits.end());
    if (digits.size() < hash_digits ||
        std::from_chars(std::to_address(digits.begin()), end, key.fingerprint, 16).ptr != end) {
        return std::nullopt;
    }
    key.custom_id = std::move(*custom_id);
    return key;
}

}  // namespace berth::runtime
