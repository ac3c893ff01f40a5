// The bodies of the requests in hand, counted against a service's `memory` at their inflated size.
// The HTTP server has the same rule, but sees a body only as it was sent.
#pragma once

#include <atomic>
#include <memory>

namespace berth::runtime {

class BodyBudget {
public:
    /// One request's part of the budget, which it holds until it is destroyed.
    class Claim {
    public:
        explicit Claim(const BodyBudget& budget) : memory_(budget.memory_), total_(budget.total_) {}
        Claim(const Claim&) = delete;
        Claim& operator=(const Claim&) = delete;
        ~Claim() { release(); }

        /// Throws ProtocolError if the other claims leave no room for a body of that size.
        void resize(std::size_t bytes);
        void release() { *total_ -= bytes_.exchange(0); }

    private:
        std::size_t memory_;
        std::shared_ptr<std::atomic<std::size_t>> total_;
        std::atomic<std::size_t> bytes_ = 0;
    };

    explicit BodyBudget(std::size_t memory) : memory_(memory) {}

private:
    std::size_t memory_;
    /// Claims grow on helper threads, and may outlive the budget.
    std::shared_ptr<std::atomic<std::size_t>> total_ = std::make_shared<std::atomic<std::size_t>>();
};

}  // namespace berth::runtime
