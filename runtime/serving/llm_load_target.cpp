#include "runtime/serving/llm_load_target.hpp"

#include <thread>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "runtime/serving/fetch.hpp"
#include "wire/http/event_loop.hpp"
#include "wire/openai/answer.hpp"
#include "wire/openai/request.hpp"

namespace berth::runtime {
namespace {

std::optional<ListedModel> first_listed_model(std::string_view body) {
    std::optional<ListedModel> first;
    wire::JsonSpan::if_valid(body)["data"].each_item([&](wire::JsonSpan model) {
        if (auto name = model["id"].string(); name && !first) {
            first = {std::move(*name), to_double(model["ttft_ms"].text()),
                     to_double(model["on_time"].text())};
        }
    });
    return first;
}

}  // namespace

bool serves_a_language_model(const wire::Address& address) {
    const wire::HttpResponse models = fetch(address, wire::models_route);
    if (models.status != wire::Status::unavailable) {
        return first_listed_model(models.payload.body).has_value();
    }
    // While llama.cpp loads, it answers every route so.
    return fetch(address, "/v2").status != wire::Status::ok;
}

ListedModel await_language_model(const wire::Address& address, Seconds patience) {
    for (const Seconds end = wire::steady_seconds() + patience;;) {
        const wire::HttpResponse models = fetch(address, wire::models_route);
        if (auto model = first_listed_model(models.payload.body)) return std::move(*model);
        if (models.status != wire::Status::unavailable || wire::steady_seconds() > end) {
            throw InputError(fmt::format("{}: the model is not ready: {}", address.text(),
                                         on_one_line(wire::openai_problem(models))));
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
}

}  // namespace berth::runtime
