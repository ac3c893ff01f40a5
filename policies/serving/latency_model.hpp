// How long one call takes on one kind of replica, by the number of items in it.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "policies/core/random.hpp"
#include "policies/core/time.hpp"

namespace berth {

/// A batch is rounded up to a multiple of the smallest that was measured. Between two rows its time
/// is interpolated, and beyond the last it grows in proportion.
class LatencyModel {
public:
    struct Row {
        std::size_t items = 0;
        std::vector<Seconds> samples;
    };

    /// A size of call that no quicker call beats in items a second.
    struct Stride {
        std::size_t items = 0;
        Seconds at_worst = 0;
        double items_per_second = 0;
    };

    static constexpr std::size_t most_items = 1U << 16U;

    /// Requires rows of rising sizes up to `most_items`, each with samples above 0.
    explicit LatencyModel(std::vector<Row> rows);

    [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
    [[nodiscard]] std::size_t step() const { return rows_.front().items; }
    [[nodiscard]] std::size_t largest() const { return rows_.back().items; }

    [[nodiscard]] Seconds mean(std::size_t items) const {
        return size_of(items).mean * excess(items);
    }

    /// The longest of the measured calls.
    [[nodiscard]] Seconds at_worst(std::size_t items) const {
        return size_of(items).at_worst * excess(items);
    }

    /// As `mean`, but beyond the last row a call's fixed cost is paid only once.
    [[nodiscard]] Seconds at_best(std::size_t items) const;

    [[nodiscard]] Seconds draw(std::size_t items, Random& random) const;
    [[nodiscard]] double share_within(std::size_t items, Seconds limit) const;

    /// The most efficient call that ends within the limit, or a call of no items if none does.
    [[nodiscard]] Stride best_within(Seconds limit) const;

    [[nodiscard]] LatencyModel slowed_by(double factor) const;

private:
    struct Size {
        std::size_t row = 0;
        double scale = 1;  ///< The factor on that row's samples.
        Seconds mean = 0;
        Seconds at_worst = 0;
    };

    [[nodiscard]] const Size& size_of(std::size_t items) const {
        return sizes_[std::min((items - 1) / step(), sizes_.size() - 1)];
    }
    [[nodiscard]] double excess(std::size_t items) const {
        return items <= largest() ? 1 : static_cast<double>(items) / static_cast<double>(largest());
    }

    std::vector<Row> rows_;
    std::vector<Size> sizes_;
    std::vector<Stride> strides_;
};

using SharedLatencyModel = std::shared_ptr<const LatencyModel>;

}  // namespace berth
