#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::analysis {

/// Which of a job's values is its result.
enum class ValueTaken : std::uint8_t { last, best };
constexpr auto names_of(ValueTaken /*tag*/) {
    return std::to_array<std::string_view>({"last", "best"});
}

struct ResultsGoal {
    std::string metric;
    bool maximizes = false;

    bool operator==(const ResultsGoal&) const = default;
};

/// What `berth results` is asked.
struct ResultsQuery {
    std::optional<ResultsGoal> goal;  ///< With none, a study's own, or else nothing is ranked.
    std::optional<ValueTaken> taken;  ///< With none, a study's own result, or else the last.
    std::vector<std::string> over;    ///< The parameters in which a row's jobs may differ.
    std::vector<std::string> shown;   ///< Further metrics.
    bool counts_unfinished = false;
    std::size_t most_rows = SIZE_MAX;
};

/// Among `over`, this stands for the run, unless a parameter has that name.
inline constexpr std::string_view over_runs = "run";

}  // namespace berth::analysis
