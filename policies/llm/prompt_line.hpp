// The requests that are held for one replica, and the order in which they go.
//
// Shortest first is best for the mean and bad for the tail. So under `boost` the shortest prompt
// goes first only while nobody is overdue, which is to have waited as long as the unlucky tenth
// would in arrival order. The overdue go by Boost (Yu and Scully, 2024), which keeps the tail down.
#pragma once

#include <deque>
#include <set>
#include <unordered_map>
#include <vector>

#include "policies/llm/recent_mean.hpp"
#include "policies/serving/request_order.hpp"

namespace berth {

class PromptLine {
public:
    explicit PromptLine(RequestOrder order) : is_boosted_(order != RequestOrder::fcfs) {}

    /// Requires at least one token.
    void add(RequestId id, Time arrival, double uncached_tokens);
    void erase(RequestId id);

    // These require a request.
    [[nodiscard]] RequestId take(Time now);
    [[nodiscard]] RequestId oldest() const { return by_turn_.begin()->second; }
    [[nodiscard]] RequestId newest() const { return by_turn_.rbegin()->second; }

    [[nodiscard]] bool empty() const { return places_.empty(); }
    [[nodiscard]] std::size_t size() const { return places_.size(); }
    [[nodiscard]] double tokens() const { return tokens_; }

private:
    struct Place {
        Time turn = 0;
        double tokens = 0;
    };

    void remove(RequestId id);
    void add_plain_wait(Seconds wait);

    bool is_boosted_;
    std::unordered_map<RequestId, Place> places_;
    std::set<std::pair<Time, RequestId>> by_turn_;
    std::set<std::pair<double, RequestId>> by_length_;
    double tokens_ = 0;
    RecentMean mean_tokens_{1};

    // The line as it would be in arrival order, and the recent waits in that.
    std::deque<Time> plain_arrivals_;
    std::vector<Seconds> plain_waits_;
    std::size_t taken_ = 0;
    Seconds patience_ = 0;  ///< While this is 0, as it stays under `fcfs`, all go as they came.
};

}  // namespace berth
