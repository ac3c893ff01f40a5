// What a service's file and its clients both need to read. Whatever finds fault throws InputError.
#pragma once

#include <filesystem>
#include <optional>

#include "wire/http/http.hpp"

namespace berth::launcher {

/// "8000", "node1", "node1:8000", "[::1]:8000" or "http://node1:8000/". The host defaults to
/// loopback, and the port to 0.
[[nodiscard]] std::optional<wire::Address> parse_address(std::string_view text);

/// From the file, or else from BERTH_TOKEN; empty if there is none.
[[nodiscard]] std::string read_token(const std::optional<std::filesystem::path>& file);

/// A request in the protocol's JSON.
[[nodiscard]] wire::InferRequest read_sample(const std::filesystem::path& path);

}  // namespace berth::launcher
