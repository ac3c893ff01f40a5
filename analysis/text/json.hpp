#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

namespace berth::analysis {

/// Keys keep their order. A number that is not finite is written as null.
using Json = nlohmann::ordered_json;

template <typename T>
[[nodiscard]] Json or_null(const std::optional<T>& value) {
    return value ? Json(*value) : Json();
}

/// A lone result as it is, or several as a list under "results".
[[nodiscard]] inline Json one_or_all(const Json& results) {
    return results.size() == 1 ? results[0] : Json{{"results", results}};
}

[[nodiscard]] inline std::string json_text(const Json& value) {
    return value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace berth::analysis
