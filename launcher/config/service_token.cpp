#include "launcher/config/service_token.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/token.hpp"
#include "record/folder/folder_access.hpp"
#include "record/folder/held_folder.hpp"

namespace berth::launcher {
namespace {

/// The token that the service made for itself in an earlier leg, if this user alone can read it.
std::optional<std::string> token_kept_in(const record::RunFolder& folder) {
    constexpr std::uint64_t longest = 4096;
    const Descriptor file = record::HeldFolder(folder.root).open(folder.token().filename());
    if (!record::is_own_file(file.number(), record::access_by_others)) return std::nullopt;
    const std::string token(trim(file.read(std::min<std::uint64_t>(file.size(), longest))));
    return token.empty() || on_one_line(token) != token ? std::nullopt : std::optional(token);
}

}  // namespace

void ensure_token(wire::Address& service, const record::RunFolder& folder) {
    if (!service.token.empty()) return;
    service.token = token_kept_in(folder).value_or(new_token());
    service.admits_own_user = true;
}

}  // namespace berth::launcher
