#include "policies/serving/latency_model.hpp"

#include <cassert>

#include "policies/core/statistics.hpp"

namespace berth {

LatencyModel::LatencyModel(std::vector<Row> rows) : rows_(std::move(rows)) {
    assert(!rows_.empty() && step() > 0 && largest() <= most_items);
    std::vector<Seconds> means;
    for (Row& row : rows_) {
        std::ranges::sort(row.samples);
        means.push_back(berth::mean(row.samples));
    }
    for (std::size_t row = 0, rounded = step(); rounded < largest() + step(); rounded += step()) {
        const std::size_t items = std::min(rounded, largest());
        while (rows_[row].items < items) ++row;
        Seconds expected = means[row];
        if (rows_[row].items > items) {
            const auto past_last = static_cast<double>(items - rows_[row - 1].items);
            const auto gap = static_cast<double>(rows_[row].items - rows_[row - 1].items);
            expected = std::lerp(means[row - 1], means[row], past_last / gap);
        }
        const double scale = expected / means[row];
        sizes_.push_back({row, scale, expected, scale * rows_[row].samples.back()});
        strides_.push_back({items, sizes_.back().at_worst, static_cast<double>(items) / expected});
    }

    std::ranges::stable_sort(strides_, {}, &Stride::at_worst);
    std::vector<Stride> unbeaten(1);
    for (const Stride& stride : strides_) {
        if (stride.items_per_second > unbeaten.back().items_per_second) unbeaten.push_back(stride);
    }
    strides_ = std::move(unbeaten);
}

Seconds LatencyModel::at_best(std::size_t items) const {
    if (items <= largest() || step() == largest()) return size_of(items).mean;
    return std::lerp(mean(step()), mean(largest()),
                     static_cast<double>(items - step()) / static_cast<double>(largest() - step()));
}

Seconds LatencyModel::draw(std::size_t items, Random& random) const {
    const Size& size = size_of(items);
    const std::vector<Seconds>& samples = rows_[size.row].samples;
    return samples[random.below(samples.size())] * size.scale * excess(items);
}

double LatencyModel::share_within(std::size_t items, Seconds limit) const {
    const Size& size = size_of(items);
    const std::vector<Seconds>& samples = rows_[size.row].samples;
    const auto late = std::ranges::upper_bound(samples, limit / (size.scale * excess(items)));
    return static_cast<double>(late - samples.begin()) / static_cast<double>(samples.size());
}

LatencyModel::Stride LatencyModel::best_within(Seconds limit) const {
    return *(std::ranges::upper_bound(strides_, std::max(limit, 0.0), {}, &Stride::at_worst) - 1);
}

LatencyModel LatencyModel::slowed_by(double factor) const {
    std::vector<Row> rows = rows_;
    for (Row& row : rows) {
        for (Seconds& sample : row.samples) sample *= factor;
    }
    return LatencyModel(std::move(rows));
}

}  // namespace berth
