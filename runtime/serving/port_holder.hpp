// Who listens on a replica's port, which can be known for a replica on the front end's own node.
#pragma once

#include "runtime/serving/setting.hpp"

namespace berth::runtime {

/// Why nothing may be sent there, if another user would get the token and the requests.
[[nodiscard]] std::optional<std::string> stranger_at(const wire::Address& replica);

/// For a replica that has answered without its token.
[[nodiscard]] Exposure exposure_at(const wire::Address& replica);

}  // namespace berth::runtime
