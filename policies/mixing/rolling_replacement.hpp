// When the replicas that a new plan has no use for may leave. They stay until all the new ones
// serve. Where the new ones are short of slots, the old ones make room a few at a time.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace berth {

/// A service's replica jobs, by what each is doing.
struct ReplicaCounts {
    std::size_t submitted = 0;         ///< The scheduler has not yet tried to place these.
    std::vector<std::size_t> blocked;  ///< For each kind of slot, the jobs that found none free.
    std::size_t starting = 0;
    std::size_t serving = 0;  ///< With the surplus ones.
    std::size_t leaving = 0;  ///< These still hold their slots.

    [[nodiscard]] bool is_any_blocked() const;

    /// Whether every job that can get a slot has become ready. A blocked job may be about to get
    /// the slot of one that is leaving.
    [[nodiscard]] bool is_settled() const {
        return submitted + starting == 0 && (leaving == 0 || !is_any_blocked());
    }
};

class RollingReplacement {
public:
    /// `surplus` has the kind of slot of each serving replica that the plan does not want. Returns
    /// the indices of those that are to leave now.
    [[nodiscard]] std::vector<std::size_t> choose_leavers(ReplicaCounts counts,
                                                          std::span<const std::size_t> surplus);

    /// Whether replicas have left before their successors came, so that capacity is short for now.
    [[nodiscard]] bool is_switching() const { return is_switching_; }

private:
    bool is_switching_ = false;
};

}  // namespace berth
