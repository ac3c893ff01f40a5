#pragma once

#include <string>
#include <tuple>
#include <vector>

namespace berth::runtime {

struct MetricPattern {
    std::string name;
    std::string pattern;  ///< In RE2's syntax, with one group.

    static auto fields(auto& self) { return std::tie(self.name, self.pattern); }
};

/// What berth reads of a rank, beside its report.
struct ReadingRules {
    bool is_on = false;  ///< Whether its output, and the files in its job's folder, are read.
    std::vector<MetricPattern> patterns;  ///< If there are any, no other name is taken from text.
    std::vector<std::string> globs;       ///< Further files, which are read in any case.

    static auto fields(auto& self) { return std::tie(self.is_on, self.patterns, self.globs); }
};

}  // namespace berth::runtime
