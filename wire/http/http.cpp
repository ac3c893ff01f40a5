#include "wire/http/http.hpp"

#include <cctype>
#include <charconv>

#include <fmt/format.h>

namespace berth::wire {

std::vector<std::string> path_of(std::string_view target) {
    target = target.substr(0, target.find('?'));
    std::vector<std::string> parts(1);
    for (std::size_t i = 0; i < target.size(); ++i) {
        unsigned char code = 0;
        const std::string_view digits = target.substr(i + 1, 2);
        const char* const end = std::to_address(digits.end());
        if (target[i] == '/') {
            parts.emplace_back();
        } else if (target[i] == '%' && digits.size() == 2 &&
                   std::from_chars(digits.data(), end, code, 16).ptr == end) {
            parts.back() += static_cast<char>(code);
            i += 2;
        } else {
            parts.back() += target[i];
        }
    }
    std::erase(parts, "");
    return parts;
}

std::string percent_encoded(std::string_view name) {
    std::string encoded;
    for (const char letter : name) {
        const auto byte = static_cast<unsigned char>(letter);
        const bool is_plain =
            std::isalnum(byte) != 0 || letter == '-' || letter == '_' || letter == '.';
        encoded += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
    }
    return encoded;
}

void require_method(const HttpRequest& request, std::string_view method) {
    if (request.method == method) return;
    throw ProtocolError(fmt::format("this route takes {}", method), Status::wrong_method);
}

}  // namespace berth::wire
