#include "analysis/text/missing_metric.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"

namespace berth::analysis {

std::string found_instead(const record::StudyRow& study) {
    const std::string remedy = fmt::format(
        "have the job print a line such as {}=0.42, or append it to $BERTH_REPORT", study.metric);
    if (study.found.empty()) return "no metric was found at all, so " + remedy;
    return fmt::format(
        "the metrics found were {}. Give one of them as {}, with another --out, or {}",
        fmt::join(split(study.found), ", "), study.maximizes != 0 ? "maximize" : "minimize",
        remedy);
}

}  // namespace berth::analysis
