// `berth load`, where the service is a language model.
#pragma once

#include <array>

#include "launcher/commands/command_line.hpp"
#include "wire/http/http.hpp"

namespace berth::launcher {

inline constexpr std::array llm_load_options{
    Option{"concurrency", "N", "language models: keep N requests open, in place of --rate"},
    Option{"prompt-tokens", "N", "language models: of each made-up prompt (default 256)"},
    Option{"output-tokens", "N", "language models: the most in each answer (default 64)"},
    Option{"prefix-tokens", "N", "language models: how many of a prompt's first are shared"},
    Option{"prefixes", "N", "language models: how many such prefixes there are (default 1)"},
    Option{"block-tokens", "N", "language models: in each block of a trace (default 512)"},
    Option{"completions", nullptr, "language models: send plain prompts, and not chats"},
    Option{"requests", "FILE", "language models: send those of a batch file, in rotation"},
    Option{"fields", "JSON", "language models: to add to each, as in '{\"ignore_eos\": true}'"},
    Option{"ttft-ms", "T", "language models: the first token's target (default: the service's)"},
};

[[nodiscard]] ExitStatus load_language_model(const CommandLine& line, const wire::Address& address,
                                             Seconds patience);

}  // namespace berth::launcher
