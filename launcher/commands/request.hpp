#pragma once

#include <string>

#include "launcher/commands/command_line.hpp"
#include "runtime/transport/request_spool.hpp"

namespace berth::launcher {

/// Has the live run in `folder` carry it out, and prints the answer. Throws InputError if it is
/// refused, or with `otherwise` as the remedy if the run is over.
void send_request(const std::string& folder, const runtime::Request& request, Format format,
                  std::string_view otherwise);

}  // namespace berth::launcher
