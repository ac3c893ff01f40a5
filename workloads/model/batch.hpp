#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "workloads/device/device.hpp"
#include "workloads/model/dataset.hpp"

namespace berth::workloads {

/// All that a step needs from the host, packed for one upload: the dials, and then a byte for each
/// label and each pixel.
struct BatchLayout {
    std::size_t features = 0;
    std::size_t capacity = 0;

    [[nodiscard]] std::size_t floats_for(std::size_t samples) const {
        return (sizeof(Dials) + capacity + samples * features) / sizeof(float) + 1;
    }
    [[nodiscard]] static Dials* dials_in(float* batch) { return reinterpret_cast<Dials*>(batch); }
    [[nodiscard]] static std::uint8_t* labels_in(float* batch) {
        return reinterpret_cast<std::uint8_t*>(batch) + sizeof(Dials);
    }
    [[nodiscard]] std::uint8_t* pixels_in(float* batch) const {
        return labels_in(batch) + capacity;
    }
};

/// Two batches on the host, so that the next is gathered while the device works on the last.
class Feeder {
public:
    Feeder(Device& device, BatchLayout layout)
        : layout_(layout),
          batches_{device.allocate_staging(layout.floats_for(layout.capacity)),
                   device.allocate_staging(layout.floats_for(layout.capacity))} {}

    /// The device must have finished with the batch before the last.
    void gather(const Dataset& data, std::span<const std::size_t> samples) {
        std::swap(batches_[0], batches_[1]);
        samples_ = samples.size();
        std::uint8_t* label = BatchLayout::labels_in(batches_[0].get());
        std::uint8_t* pixel = layout_.pixels_in(batches_[0].get());
        for (const std::size_t sample : samples) {
            *label++ = data.labels[sample];
            pixel = std::copy_n(&data.pixels[sample * data.features], data.features, pixel);
        }
    }

    /// What was last gathered.
    [[nodiscard]] std::span<const float> with(const Dials& dials) const {
        *BatchLayout::dials_in(batches_[0].get()) = dials;
        return {batches_[0].get(), layout_.floats_for(samples_)};
    }

private:
    BatchLayout layout_;
    std::array<Buffer, 2> batches_;
    std::size_t samples_ = 0;
};

}  // namespace berth::workloads
