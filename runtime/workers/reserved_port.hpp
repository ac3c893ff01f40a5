#pragma once

#include "base/descriptor.hpp"

namespace berth::runtime {

/// A TCP port that the kernel hands to no one else, but that a job can still bind, because this
/// socket allows reuse and never listens. PyTorch's store does not check who connects, so two jobs
/// with one port would average each other's gradients.
class ReservedPort {
public:
    ReservedPort();

    [[nodiscard]] int number() const { return number_; }

private:
    Descriptor socket_;
    int number_ = 0;
};

}  // namespace berth::runtime
