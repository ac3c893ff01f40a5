// What `berth load` finds out about a language model's server before it sends anything.
#pragma once

#include <optional>

#include "policies/core/time.hpp"
#include "wire/http/http.hpp"

namespace berth::runtime {

/// Whether it lists models in OpenAI's form, or is still loading one.
[[nodiscard]] bool serves_a_language_model(const wire::Address& address);

struct ListedModel {
    std::string name;

    // Only berth's own service lists its target.
    std::optional<double> ttft_ms;
    std::optional<double> on_time;
};

/// Waits until the server lists its models, and returns the first. Throws InputError.
[[nodiscard]] ListedModel await_language_model(const wire::Address& address, Seconds patience);

}  // namespace berth::runtime
