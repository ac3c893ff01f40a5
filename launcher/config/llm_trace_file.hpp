// A trace of requests to a language model. docs/llm-routing.md lists the columns.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policies/simulation/simulated_engine.hpp"

namespace berth::launcher {

/// In order of arrival, from time 0. Throws InputError, which names `file`.
[[nodiscard]] std::vector<TracedRequest> read_llm_trace(const std::string& file,
                                                        std::string_view text,
                                                        std::size_t tokens_per_block);

}  // namespace berth::launcher
