// TensorBoard's event files, written byte by byte. tests/system/test_reading.py uses its own
// writer.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/codec.hpp"

namespace berth::testing {

inline std::string with_checksum(std::string_view bytes) {
    std::uint32_t crc = ~0U;
    for (const char byte : bytes) {
        crc ^= static_cast<unsigned char>(byte);
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82F63B78U);
    }
    return std::string(bytes) + Encoder::encode(std::rotr(~crc, 15) + 0xA282EAD8U);
}

inline std::string event_record(std::string_view event) {
    return with_checksum(Encoder::encode(std::uint64_t{event.size()})) + with_checksum(event);
}

/// For a short tag, and a step below 128.
inline std::string scalar_record(const std::string& tag, float value, int step, double time = 0) {
    const auto field = [](char key, const std::string& bytes) {
        return std::string{key, static_cast<char>(bytes.size())} + bytes;
    };
    return event_record(
        '\x09' + Encoder::encode(time) + '\x10' + static_cast<char>(step) +
        field('\x2a', field('\x0a', field('\x0a', tag) + '\x15' + Encoder::encode(value))));
}

}  // namespace berth::testing
