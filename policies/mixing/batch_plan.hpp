// A batch has no load to follow: it takes every slot that it can get.
#pragma once

#include <optional>
#include <span>

#include "policies/mixing/catalogue.hpp"

namespace berth {

/// The variants' shares of the requests that name none. The most accurate gets all, unless there is
/// a floor: then the two on either side of it meet it together.
[[nodiscard]] std::vector<double> batch_shares(std::span<const double> accuracies,
                                               std::optional<double> floor);

/// Adds replicas to `plan` until `slots` are used, in proportion to the requests that each variant
/// has left. Models are slow to load, so only a variant with none left loses a replica.
[[nodiscard]] DeploymentPlan plan_for_batch(const Catalogue& catalogue,
                                            std::span<const std::size_t> left,
                                            std::vector<std::size_t> slots, DeploymentPlan plan);

}  // namespace berth
