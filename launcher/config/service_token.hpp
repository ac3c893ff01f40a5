#pragma once

#include "record/folder/run_folder.hpp"
#include "wire/http/http.hpp"

namespace berth::launcher {

/// Gives a service that has no token one of its own. An earlier leg's is kept, since clients have
/// it.
void ensure_token(wire::Address& service, const record::RunFolder& folder);

}  // namespace berth::launcher
