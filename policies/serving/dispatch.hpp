// The rules that give waiting requests to idle replicas, one source file each.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "policies/core/name.hpp"
#include "policies/serving/queue.hpp"

namespace berth {

/// Each is called when a replica is idle and a request waits. It may leave both so only while
/// another replica is busy.
template <Name>
void assign(RequestQueue& queue, Time now);

/// Whether the rule of that name expects to end a newcomer in time, behind all that wait.
template <Name>
bool has_hope_for(const RequestQueue& queue, const Part& newcomer, Time now);

struct Dispatch {
    struct Rule {
        void (*assign)(RequestQueue&, Time) = nullptr;
        bool (*has_hope_for)(const RequestQueue&, const Part&, Time) = nullptr;  ///< If it refuses.
    };

    std::string_view name;
    Rule for_whole_requests;
    Rule for_independent_items;  ///< If it merges and splits.
};

inline constexpr std::array dispatches{
    Dispatch{"berth",
             {assign<"by-price">, has_hope_for<"by-price">},
             {assign<"packing">, has_hope_for<"packing">}},
    Dispatch{"kairos", {assign<"kairos">}},
    Dispatch{"fcfs", {assign<"fcfs">}},
    Dispatch{"round-robin", {assign<"round-robin">}},
};

[[nodiscard]] inline std::vector<std::string_view> dispatch_names() {
    std::vector<std::string_view> names;
    std::ranges::transform(dispatches, std::back_inserter(names), &Dispatch::name);
    return names;
}

/// Requires one of those names.
[[nodiscard]] inline const Dispatch& dispatch_named(std::string_view name) {
    return *std::ranges::find(dispatches, name, &Dispatch::name);
}

/// A rule looks no further into the queue than this, so that its time does not grow with it.
inline constexpr std::size_t longest_look = 128;

}  // namespace berth
