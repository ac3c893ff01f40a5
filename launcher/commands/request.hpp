#pragma once

#include <string>

#include "launcher/commands/command_line.hpp"
#include "runtime/transport/request_spool.hpp"

namespace berth::launcher {

/// Has the live run in `folder` carry it out. Throws InputError if it is refused, or with
/// `otherwise` as the remedy if the run is over.
[[nodiscard]] runtime::Reply send_request(const std::string& folder,
                                          const runtime::Request& request,
                                          std::string_view otherwise);

void print_reply(const runtime::Reply& reply, Format format);

}  // namespace berth::launcher
