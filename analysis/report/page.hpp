// The text of the files in page/, by their endings.
#pragma once

#include <string_view>

namespace berth::analysis::page {

[[nodiscard]] std::string_view html();
[[nodiscard]] std::string_view css();
[[nodiscard]] std::string_view js();

}  // namespace berth::analysis::page
