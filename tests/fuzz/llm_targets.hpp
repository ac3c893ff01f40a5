// The parsers of what a language model's clients, replicas and batch files say.
#pragma once

#include <string_view>

namespace berth::testing {

void openai_request(std::string_view bytes);
void openai_events(std::string_view bytes);
void batch_file(std::string_view bytes);

}  // namespace berth::testing
