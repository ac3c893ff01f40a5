// TensorBoard's event files. A record is its length in 8 bytes, an Event, and a checksum of 4 bytes
// after each of those two.
#include <tensorboard.pb.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include <boost/crc.hpp>
#include <fmt/format.h>

#include "base/codec.hpp"
#include "base/text.hpp"
#include "runtime/reading/format.hpp"

namespace berth::runtime {
namespace {

constexpr std::size_t length_bytes = 8;
constexpr std::size_t checksum_bytes = 4;

/// A longer event is an image, a histogram or a graph, and is passed over unread.
constexpr std::size_t longest_event = 4096;

/// Whether `bytes` start with `length` bytes and their CRC-32C, masked as TensorFlow does.
bool has_true_checksum(std::string_view bytes, std::size_t length) {
    boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
    crc.process_bytes(bytes.data(), length);
    return std::rotr(static_cast<std::uint32_t>(crc.checksum()), 15) + 0xA282EAD8U ==
           Decoder::decode<std::uint32_t>(bytes.substr(length, checksum_bytes));
}

/// The 0.9 that a script logged, and not 0.8999999761581421.
double as_it_was_meant(float value) {
    return to_double(fmt::to_string(value)).value_or(value);
}

std::optional<double> scalar_in(const tensorboard::Value& value) {
    constexpr int float_type = 1;
    constexpr int double_type = 2;
    if (value.has_simple_value()) return as_it_was_meant(value.simple_value());
    const tensorboard::Tensor& tensor = value.tensor();
    const std::string_view content = tensor.tensor_content();
    if (tensor.float_val_size() == 1) return as_it_was_meant(tensor.float_val(0));
    if (tensor.double_val_size() == 1) return tensor.double_val(0);
    if (tensor.dtype() == float_type && content.size() == sizeof(float)) {
        return as_it_was_meant(Decoder::decode<float>(content));
    }
    if (tensor.dtype() == double_type && content.size() == sizeof(double)) {
        return Decoder::decode<double>(content);
    }
    return std::nullopt;
}

class TensorBoardFormat final : public Format {
public:
    std::uint64_t take(std::string_view bytes, bool /*is_all*/, Findings& found) override {
        constexpr std::size_t heading = length_bytes + checksum_bytes;
        constexpr std::uint64_t longest_file = std::uint64_t{1} << 60U;
        std::uint64_t offset = 0;
        while (offset + heading <= bytes.size()) {
            const std::string_view record = bytes.substr(offset);
            const auto length = Decoder::decode<std::uint64_t>(record.substr(0, length_bytes));
            // Nothing after a foreign or damaged heading can be found.
            if (!has_true_checksum(record, length_bytes) || length > longest_file) {
                return longest_file;
            }
            if (length <= longest_event) {
                if (record.size() < heading + length + checksum_bytes) break;
                if (has_true_checksum(record.substr(heading), length)) {
                    read_event(record.substr(heading, length), found);
                }
            }
            offset += heading + length + checksum_bytes;
        }
        return offset;
    }

    void settle(Findings& found) override {
        found.add(std::exchange(open_, {record::MetricSource::tensorboard}), time_);
    }

private:
    /// Each scalar is an event of its own, and a step's epoch may come after its values.
    void read_event(std::string_view bytes, Findings& found) {
        if (!event_.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return;
        if (event_.step() < 0 || static_cast<double>(event_.step()) > highest_step) return;
        for (const tensorboard::Value& value : event_.summary().value()) {
            const std::optional<double> number = scalar_in(value);
            if (!number) continue;
            const bool is_again =
                std::ranges::find(open_.metrics, value.tag(), &Metric::name) != open_.metrics.end();
            if (open_.step != event_.step() || is_again) settle(found);
            open_.add(value.tag(), *number);
            open_.step = event_.step();
            time_ = std::isfinite(event_.wall_time()) ? std::optional(event_.wall_time())
                                                      : std::nullopt;
        }
    }

    tensorboard::Event event_;
    Values open_{record::MetricSource::tensorboard};
    std::optional<Time> time_;
};

}  // namespace

std::unique_ptr<Format> tensorboard_format() {
    return std::make_unique<TensorBoardFormat>();
}

}  // namespace berth::runtime
