#pragma once

#include "wire/http/http.hpp"

namespace berth::runtime {

inline constexpr std::size_t largest_reply = std::size_t{1} << 30U;

/// One GET, which blocks for ten seconds at most.
[[nodiscard]] wire::HttpResponse fetch(const wire::Address& address, std::string_view route);

}  // namespace berth::runtime
