#include "analysis/pricing/device_name.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace berth::analysis {
namespace {

bool is_memory(std::string_view word) {
    const std::size_t digits = word.find_first_not_of("0123456789");
    return digits > 0 && digits < word.size() && is_listed(word.substr(digits), "g gb");
}

/// Plain "sxm" stands for any generation of it.
bool is_same_form(std::string_view one, std::string_view other) {
    return one.starts_with(other) || other.starts_with(one);
}

}  // namespace

DeviceName::DeviceName(std::string_view name) {
    std::string plain = lower_case(name);
    std::ranges::replace_if(plain, [](unsigned char byte) { return std::isalnum(byte) == 0; }, ' ');
    bool is_nvidias = false;
    bool has_hbm3 = false;
    for (const std::string_view word : split(plain)) {
        if (word == "mig" && !model.empty()) break;
        is_nvidias = is_nvidias || word == "nvidia";
        has_hbm3 = has_hbm3 || word == "hbm3";
        if (word.starts_with("sxm") || is_listed(word, "pcie nvl cnx dgxs fhhl")) {
            form = word;
        } else if (word == "hgx") {
            form = "sxm";
        } else if (is_memory(word)) {
            memory = word.substr(0, word.find('g'));
        } else if (!word.starts_with("hbm") &&
                   !is_listed(word, "nvidia tesla geforce gtx rtx amd instinct oam gpu")) {
            model.emplace(word);
        }
    }
    // NVML names no form for these two modules: "NVIDIA H100 80GB HBM3" and "NVIDIA H200".
    if (form.empty() &&
        ((model.contains("h100") && has_hbm3) || (model.contains("h200") && is_nvidias))) {
        form = "sxm";
    }
}

bool DeviceName::could_be(const DeviceName& other) const {
    return model == other.model && is_same_form(form, other.form) &&
           (memory.empty() || other.memory.empty() || memory == other.memory);
}

bool DeviceName::covers(const DeviceName& device) const {
    const auto marks_a_variant = [&](const std::string& word) {
        return !model.contains(word) && is_listed(word, "ti super d laptop mobile max ada xt xtx");
    };
    return words() > 0 && std::ranges::includes(device.model, model) &&
           std::ranges::none_of(device.model, marks_a_variant) &&
           (form.empty() || (!device.form.empty() && is_same_form(form, device.form))) &&
           (memory.empty() || memory == device.memory);
}

std::size_t DeviceName::words() const {
    return model.size() + (form.empty() ? 0 : 1) + (memory.empty() ? 0 : 1);
}

}  // namespace berth::analysis
