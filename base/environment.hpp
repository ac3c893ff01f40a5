#pragma once

#include <map>
#include <optional>
#include <string>

namespace berth::inline base {

using Environment = std::map<std::string, std::string>;

/// A copy of this process's environment. Take it before MPI_Init, which adds names of its own.
[[nodiscard]] Environment current_environment();

[[nodiscard]] std::optional<std::string> lookup(const Environment& environment,
                                                const std::string& name);

[[nodiscard]] std::string host_name();

}  // namespace berth::inline base
