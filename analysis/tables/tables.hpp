// The text of the CSV files in this folder. README.md gives their sources and licences.
#pragma once

#include <string_view>

namespace berth::analysis::built_in {

[[nodiscard]] std::string_view cloud_gpu_prices();
[[nodiscard]] std::string_view country_codes();
[[nodiscard]] std::string_view gpu_tdp();
[[nodiscard]] std::string_view grid_intensity_yearly();

}  // namespace berth::analysis::built_in
