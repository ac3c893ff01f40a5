#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <vector>

#include "policies/serving/queue.hpp"

namespace berth::runtime {

/// A batch's requests that were open on several replicas as they died. One of them may be the
/// cause, so the more deaths they have seen, the fewer run together. On its last attempt each is
/// the only one of them, and the innocent get their answers.
class Suspects {
public:
    static constexpr int fewest_deaths = 2;

    void add(RequestId id, int deaths) {
        for (Cell& cell : cells_) std::erase(cell.running, id);
        const auto place = static_cast<std::size_t>(deaths - fewest_deaths);
        cells_.at(std::min(place, cells_.size() - 1)).waiting.push_back(id);
    }

    /// Those that may be tried now.
    [[nodiscard]] std::vector<RequestId> release(const std::function<bool(RequestId)>& has_ended) {
        std::vector<RequestId> released;
        for (Cell& cell : cells_) {
            std::erase_if(cell.running, has_ended);
            for (; !cell.waiting.empty() && cell.running.size() < cell.most;
                 cell.waiting.pop_front()) {
                if (has_ended(cell.waiting.front())) continue;
                cell.running.push_back(cell.waiting.front());
                released.push_back(cell.waiting.front());
            }
        }
        return released;
    }

private:
    struct Cell {
        std::size_t most = 0;
        std::deque<RequestId> waiting;
        std::vector<RequestId> running;
    };

    std::array<Cell, 3> cells_{{{64}, {8}, {1}}};
};

}  // namespace berth::runtime
