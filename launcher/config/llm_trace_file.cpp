#include "launcher/config/llm_trace_file.hpp"

#include <utility>

#include <fmt/format.h>

#include "base/input/table.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

class LlmTraceReader {
public:
    LlmTraceReader(const std::string& file, std::string_view text, std::size_t tokens_per_block)
        : table_(file, text, prompt_names),
          tokens_per_block_(tokens_per_block),
          arrival_(table_.column("arrival_s arrival time_s time seconds")),
          prompt_(table_.column(prompt_names)),
          output_(table_.column("generated_tokens completion_tokens output_tokens")),
          blocks_(table_.find_column("blocks")) {
        table_.reject_near_misses({"blocks"});
        table_.require_at_most(most_requests, "requests");
    }

    std::vector<TracedRequest> read() && {
        std::vector<TracedRequest> trace;
        trace.reserve(table_.rows().size());
        for (const Table::Row& row : table_.rows()) trace.push_back(request_in(row));
        std::ranges::stable_sort(trace, {}, &TracedRequest::arrival);
        const Time start = trace.front().arrival;
        for (TracedRequest& request : trace) request.arrival -= start;
        return trace;
    }

private:
    static constexpr std::string_view prompt_names = "context_tokens prompt_tokens input_tokens";
    static constexpr std::size_t most_requests = 1'000'000;
    static constexpr std::size_t most_tokens = 10'000'000;
    static constexpr std::size_t most_blocks = 30'000'000;
    static constexpr Time latest_arrival = 1e10;

    TracedRequest request_in(const Table::Row& row) {
        const Time arrival = table_.amount(row, arrival_);
        if (arrival > latest_arrival) table_.reject(row, arrival_, "must be in seconds");
        const std::size_t tokens = tokens_in(row, prompt_, 1);
        return {.arrival = arrival,
                .prompt = {.tokens = static_cast<double>(tokens),
                           .tokens_per_block = static_cast<double>(tokens_per_block_),
                           .blocks = blocks_in(row, tokens)},
                .output_tokens = static_cast<std::int64_t>(tokens_in(row, output_, 0))};
    }

    [[nodiscard]] std::size_t tokens_in(const Table::Row& row, std::size_t column,
                                        std::size_t least) const {
        const std::size_t tokens = table_.whole_number(row, column, least);
        if (tokens > most_tokens) {
            table_.reject(row, column, fmt::format("must be at most {}", most_tokens));
        }
        return tokens;
    }

    std::vector<BlockName> blocks_in(const Table::Row& row, std::size_t tokens) {
        const std::size_t count = (tokens + tokens_per_block_ - 1) / tokens_per_block_;
        blocks_read_ += count;
        if (blocks_read_ > most_blocks) {
            table_.where(row).reject(
                fmt::format("the prompts so far have over {} blocks; simulate a part of the trace",
                            most_blocks));
        }
        std::vector<BlockName> blocks;
        if (blocks_ && !row.cells[*blocks_].empty()) blocks = named_blocks(row, *blocks_, tokens);
        while (blocks.size() < count) blocks.push_back(unshared_++);
        return blocks;
    }

    /// A block that is partly filled need not be named.
    [[nodiscard]] std::vector<BlockName> named_blocks(const Table::Row& row, std::size_t column,
                                                      std::size_t tokens) const {
        const auto reject_count = [&](std::string_view how) {
            table_.where(row).reject(
                fmt::format("there are too {} blocks for a prompt of {}, at {} a block; give the "
                            "trace's size of a block with --block-tokens",
                            how, counted(tokens, "token"), tokens_per_block_));
        };
        const std::size_t most = (tokens + tokens_per_block_ - 1) / tokens_per_block_;
        std::vector<BlockName> blocks;
        for (const std::string_view run : split(row.cells[column], " \t,[]")) {
            const std::size_t dash = run.find('-');
            const auto first = to_integer(run.substr(0, dash));
            const auto last =
                dash == std::string_view::npos ? first : to_integer(run.substr(dash + 1));
            if (!first || !last || *last < *first) {
                table_.reject(row, column, R"(must be numbers and rising runs, as in "0 14-27")");
            }
            for (auto name = static_cast<BlockName>(*first); std::cmp_less_equal(name, *last);
                 ++name) {
                if (blocks.size() == most) reject_count("many");
                blocks.push_back(name);
            }
        }
        if (blocks.size() < tokens / tokens_per_block_) reject_count("few");
        return blocks;
    }

    Table table_;
    std::size_t tokens_per_block_;
    std::size_t arrival_;
    std::size_t prompt_;
    std::size_t output_;
    std::optional<std::size_t> blocks_;
    std::size_t blocks_read_ = 0;
    BlockName unshared_ = BlockName{1} << 63U;  ///< Above any name in a file.
};

}  // namespace

std::vector<TracedRequest> read_llm_trace(const std::string& file, std::string_view text,
                                          std::size_t tokens_per_block) {
    return LlmTraceReader(file, text, tokens_per_block).read();
}

}  // namespace berth::launcher
