// The rules that give waiting requests to idle replicas, one source file each.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "policies/serving/queue.hpp"

namespace berth {

/// A rule is called when a replica is idle and a request waits. The rule may leave both as they are
/// only while another replica is busy.
using AssignCalls = void(RequestQueue& queue, Time now);

/// Whether the rule expects to end a newcomer in time, behind all that wait.
using HasHope = bool(const RequestQueue& queue, const Part& newcomer, Time now);

void assign_by_price(RequestQueue& queue, Time now);
void assign_by_packing(RequestQueue& queue, Time now);
void assign_as_kairos(RequestQueue& queue, Time now);
void assign_in_order(RequestQueue& queue, Time now);
void assign_in_turn(RequestQueue& queue, Time now);
[[nodiscard]] bool has_hope_by_price(const RequestQueue& queue, const Part& newcomer, Time now);
[[nodiscard]] bool has_hope_by_packing(const RequestQueue& queue, const Part& newcomer, Time now);

struct Dispatch {
    struct Rule {
        AssignCalls* assign = nullptr;
        HasHope* has_hope_for = nullptr;  ///< Null if the rule refuses no request.
    };

    std::string_view name;
    Rule for_whole_requests;
    Rule for_independent_items;  ///< Set if the dispatch merges and splits requests.
};

inline constexpr std::array dispatches{
    Dispatch{
        "berth", {assign_by_price, has_hope_by_price}, {assign_by_packing, has_hope_by_packing}},
    Dispatch{"kairos", {assign_as_kairos}},
    Dispatch{"fcfs", {assign_in_order}},
    Dispatch{"round-robin", {assign_in_turn}},
};

[[nodiscard]] inline std::vector<std::string_view> dispatch_names() {
    std::vector<std::string_view> names;
    std::ranges::transform(dispatches, std::back_inserter(names), &Dispatch::name);
    return names;
}

/// Requires one of `dispatch_names()`.
[[nodiscard]] inline const Dispatch& dispatch_named(std::string_view name) {
    return *std::ranges::find(dispatches, name, &Dispatch::name);
}

/// A rule looks no further into the queue than this, so that its time does not grow with the queue.
inline constexpr std::size_t longest_look = 128;

}  // namespace berth
