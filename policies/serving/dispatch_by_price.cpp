// berth's rule for requests that must run whole. In their turn, each is planned on the replica that
// ends it in time for the least worth of its service and of a part of its wait.
#include "policies/serving/dispatch.hpp"

namespace berth {
namespace {

class Plan {
public:
    Plan(const RequestQueue& queue, Time now) : queue_(&queue), now_(now) {
        waits_.reserve(queue.replicas.size());
        for (const Replica& replica : queue.replicas) waits_.push_back(replica.wait(now));
    }

    struct Booking {
        std::size_t replica = 0;
        bool is_in_time = false;  ///< As expected, if not surely.
    };

    /// Where none is sure to be in time, the one that ends it first.
    Booking book(const Part& part) {
        constexpr double wait_weight = 0.3;
        const Seconds left = queue_->deadline_of(part) - now_;
        std::size_t best = 0;
        std::pair least{true, never};
        // Neighbours often share a model, and looking it up is most of the work.
        const LatencyModel* model = nullptr;
        Seconds service = 0;
        Seconds at_worst = 0;
        for (std::size_t i = 0; i < waits_.size(); ++i) {
            const Replica& replica = queue_->replicas[i];
            if (model != &replica.model_for(part)) {
                model = &replica.model_for(part);
                service = model->mean(part.items);
                at_worst = model->at_worst(part.items);
            }
            const bool is_unsure = waits_[i] + at_worst > left;
            // Of two at one price, the quicker.
            const double price = (replica.worth + 0.01) * (service + wait_weight * waits_[i]);
            const std::pair cost{is_unsure, is_unsure ? waits_[i] + service : price};
            if (cost < least) std::tie(best, least) = std::pair(i, cost);
        }
        waits_[best] += queue_->replicas[best].model_for(part).mean(part.items);
        return {best, waits_[best] <= left};
    }

private:
    const RequestQueue* queue_;
    Time now_;
    std::vector<Seconds> waits_;
};

}  // namespace

void assign_by_price(RequestQueue& queue, Time now) {
    Plan plan(queue, now);
    auto idle = std::ranges::count_if(queue.replicas, &Replica::is_idle);
    for (std::size_t place = 0; idle > 0 && place < std::min(queue.waiting.size(), longest_look);) {
        Replica& replica = queue.replicas[plan.book(queue.waiting[place]).replica];
        if (replica.is_idle()) {
            queue.give(place, replica, now);
            --idle;
        } else {
            ++place;
        }
    }
}

bool has_hope_by_price(const RequestQueue& queue, const Part& newcomer, Time now) {
    Plan plan(queue, now);
    for (const Part& part : queue.waiting) plan.book(part);
    return plan.book(newcomer).is_in_time;
}

}  // namespace berth
