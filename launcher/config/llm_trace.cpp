#include "launcher/config/llm_trace.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/input/quantities.hpp"
#include "base/input/table.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t tokens_of_a_traces_block = 512;

std::size_t traced_tokens(const Table& table, const Table::Row& row, std::size_t column) {
    constexpr std::size_t most = 10'000'000;
    const std::size_t count = table.whole_number(row, column, 1);
    if (count > most) table.reject(row, column, fmt::format("must be {} or less", most));
    return count;
}

std::vector<BlockName> traced_blocks(const Table& table, const Table::Row& row, std::size_t column,
                                     std::size_t most) {
    std::vector<BlockName> names;
    for (const std::string_view run : split(row.cells[column])) {
        const auto first = to_integer(run.substr(0, run.find('-')));
        const auto last = is_among('-', run) ? to_integer(run.substr(run.find('-') + 1)) : first;
        if (!first || !last || *last < *first) {
            table.reject(row, column, "must be numbers and runs of them, as in 0 14-27");
        }
        for (auto name = static_cast<BlockName>(*first);
             name <= static_cast<BlockName>(*last) && names.size() < most; ++name) {
            names.push_back(name);
        }
    }
    return names;
}

}  // namespace

std::vector<TracedRequest> read_llm_trace(const std::filesystem::path& path) {
    constexpr std::size_t most_blocks = 100'000'000;
    const Table table(path.string(), read_file_or_pipe(path, "a trace of requests"), "arrival_s");
    const std::size_t time = table.column("arrival_s");
    const std::size_t input = table.column("context_tokens prompt_tokens");
    const std::size_t output = table.column("generated_tokens output_tokens completion_tokens");
    table.reject_near_misses({"blocks"});
    const auto named = table.find_column("blocks");

    std::vector<TracedRequest> trace;
    BlockName unused_name = UINT64_MAX;
    std::size_t all_blocks = 0;
    for (const Table::Row& row : table.rows()) {
        const std::size_t tokens = traced_tokens(table, row, input);
        const std::size_t count =
            (tokens + tokens_of_a_traces_block - 1) / tokens_of_a_traces_block;
        all_blocks += count;
        if (all_blocks > most_blocks) table.where(row).reject("the trace is too long; cut it here");
        Prompt prompt{static_cast<double>(tokens), tokens_of_a_traces_block};
        if (named) prompt.blocks = traced_blocks(table, row, *named, count);
        while (prompt.blocks.size() < count) prompt.blocks.push_back(unused_name--);
        trace.push_back({table.amount(row, time), std::move(prompt),
                         static_cast<std::int64_t>(traced_tokens(table, row, output))});
        if (trace.back().arrival > longest_time) table.reject(row, time, "must be in seconds");
    }
    std::ranges::stable_sort(trace, {}, &TracedRequest::arrival);
    const Time start = trace.front().arrival;
    for (TracedRequest& request : trace) request.arrival -= start;
    return trace;
}

}  // namespace berth::launcher
