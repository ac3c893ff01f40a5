#include "runtime/base/environment.hpp"

#include <unistd.h>

#include <string_view>

namespace berth {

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

}  // namespace berth
