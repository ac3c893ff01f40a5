// The formats of a table of results. docs/results.md describes them.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "analysis/results/results.hpp"

namespace berth::analysis {

[[nodiscard]] std::string text_results(const Results& results);
[[nodiscard]] std::string json_results(const Results& results);
[[nodiscard]] std::string csv_results(const Results& results);
[[nodiscard]] std::string markdown_results(const Results& results);
[[nodiscard]] std::string latex_results(const Results& results);

struct ResultsFormat {
    std::string_view name;
    std::string_view ending;  ///< Of a file in that format, which is also a name for it.
    std::string (*write)(const Results& results);
    std::size_t most_metrics;  ///< That it shows unasked.
    bool shows_notes;          ///< To a person, who then needs no warning.
};

inline constexpr std::array results_formats{
    ResultsFormat{"text", "txt", text_results, 5, true},
    ResultsFormat{"json", "json", json_results, 100, false},
    ResultsFormat{"csv", "csv", csv_results, 100, false},
    ResultsFormat{"markdown", "md", markdown_results, 5, true},
    ResultsFormat{"latex", "tex", latex_results, 5, false},
};

}  // namespace berth::analysis
