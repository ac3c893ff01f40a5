// Every placement. docs/scheduling.md describes them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "policies/core/named.hpp"
#include "policies/core/random.hpp"
#include "policies/placement/batch.hpp"
#include "policies/placement/free_slots.hpp"
#include "policies/placement/pal.hpp"

namespace berth {

/// One job's turn to choose its slots. The job's pool has enough free slots.
struct Turn {
    const Placement* job = nullptr;
    const FreeSlots* free = nullptr;
    const Bins* bins = nullptr;  ///< The bins of the job's class, if the rule uses bins.
    Random* random = nullptr;
};

/// Returns sorted slots. If those are not of the job's shape, or their nodes lack the memory, the
/// placer takes the nearest that will do.
using ChooseSlots = Slots(const Turn& turn);

[[nodiscard]] Slots choose_as_pal(const Turn& turn);
[[nodiscard]] Slots choose_as_pm_first(const Turn& turn);
[[nodiscard]] Slots choose_packed(const Turn& turn);
[[nodiscard]] Slots choose_at_random(const Turn& turn);

struct PlacementRule {
    std::string_view name;
    ChooseSlots* choose = nullptr;  ///< Null if the jobs do not choose in turn.
    bool uses_bins = false;
    /// The rule leaves a running job where it is. Other rules place afresh any job that
    /// checkpoints.
    bool is_sticky = false;
    /// Where there are rounds, the rule places the running jobs again in each, unprompted.
    bool redraws_each_round = false;
};

inline constexpr std::array placement_rules{
    PlacementRule{.name = "joint"},
    PlacementRule{.name = "pal", .choose = choose_as_pal, .uses_bins = true},
    PlacementRule{.name = "pm-first", .choose = choose_as_pm_first, .uses_bins = true},
    PlacementRule{.name = "packed", .choose = choose_packed},
    PlacementRule{.name = "packed-sticky", .is_sticky = true},  // admission has packed them
    PlacementRule{.name = "random", .choose = choose_at_random, .redraws_each_round = true},
    PlacementRule{.name = "random-sticky", .choose = choose_at_random, .is_sticky = true},
};

/// An index into `placement_rules`. Only the default has an enumerator; `from_name` finds the rest.
enum class PlacementPolicy : std::uint8_t { joint };

constexpr auto names_of(PlacementPolicy /*tag*/) {
    std::array<std::string_view, placement_rules.size()> names;
    std::ranges::transform(placement_rules, names.begin(), &PlacementRule::name);
    return names;
}

[[nodiscard]] constexpr const PlacementRule& rule_of(PlacementPolicy policy) {
    return placement_rules.at(static_cast<std::size_t>(policy));
}

}  // namespace berth
