// PAL's bins: k-means over one class's scores, so that nearly equal slots count as equal.
#pragma once

#include <cstdint>
#include <vector>

namespace berth {

/// How many bins the scores that are not outliers get. Each outlier adds one more.
enum class BinCount : std::uint8_t {
    two,         ///< As in PAL's published simulator, and so in its published results.
    silhouette,  ///< As its authors intend: the count from 2 to 10 with the best mean silhouette.
};

/// The centre of each score's bin. Outliers are the scores more than three standard deviations
/// above the mean. In one dimension k-means can be solved exactly, so there is no seed.
[[nodiscard]] std::vector<double> bin_scores(const std::vector<double>& scores, BinCount count);

}  // namespace berth
