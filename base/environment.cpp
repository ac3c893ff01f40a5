#include "base/environment.hpp"

#include <unistd.h>

#include <array>
#include <string_view>

namespace berth::inline base {

Environment current_environment() {
    Environment environment;
    for (char* const* entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text(*entry);
        const std::size_t equals = text.find('=');
        if (equals != std::string_view::npos) {
            environment.emplace(text.substr(0, equals), text.substr(equals + 1));
        }
    }
    return environment;
}

std::optional<std::string> lookup(const Environment& environment, const std::string& name) {
    const auto entry = environment.find(name);
    if (entry == environment.end()) return std::nullopt;
    return entry->second;
}

std::string host_name() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    return name.data();
}

}  // namespace berth::inline base
