#include "runtime/serving/body_budget.hpp"

#include "wire/inference/tensor.hpp"

namespace berth::runtime {

void BodyBudget::Claim::resize(std::size_t bytes) {
    constexpr std::size_t small_body = 64U << 10U;
    const std::size_t before = bytes_.exchange(bytes);
    const std::size_t others = total_->fetch_add(bytes - before) - before;
    if (others <= (bytes > small_body ? memory_ / 2 : memory_)) return;
    release();
    throw wire::ProtocolError("the server is full; try again later", wire::Status::unavailable);
}

}  // namespace berth::runtime
