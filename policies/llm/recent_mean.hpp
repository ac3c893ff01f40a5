#pragma once

#include <algorithm>

namespace berth {

/// The plain mean at first, and later that of about the last hundred values.
class RecentMean {
public:
    explicit RecentMean(double guess) : value_(guess) {}

    void add(double value) {
        count_ = std::min(count_ + 1, 100.0);
        value_ += (value - value_) / count_;
    }
    [[nodiscard]] double value() const { return value_; }

private:
    double value_;
    double count_ = 0;
};

}  // namespace berth
