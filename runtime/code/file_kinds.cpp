#include "runtime/code/file_kinds.hpp"

#include <algorithm>

namespace berth::runtime {
namespace {

std::string_view ending_of(std::string_view path) {
    const std::size_t dot = path.find_last_of("./");
    const bool has_one = dot != std::string_view::npos && dot > 0 && path[dot] == '.';
    return has_one ? path.substr(dot + 1) : "";
}

bool has_any_part(std::string_view text, const Words& parts) {
    const std::string lower = lower_case(text);
    return std::ranges::any_of(
        parts, [&](std::string_view part) { return lower.find(part) != std::string::npos; });
}

}  // namespace

const Words& source_endings() {
    static const Words endings = split(
        "py pyx pxd sh bash zsh R r jl lua m pl rb js ts awk c cc cpp cxx h hpp cu cuh hip f90 "
        "rs go java scala");
    return endings;
}

const Words& settings_endings() {
    static const Words endings = split("yaml yml toml json jsonnet gin ini cfg");
    return endings;
}

bool is_source_file(std::string_view path) {
    return is_listed(ending_of(path), source_endings());
}

bool is_settings_file(std::string_view path) {
    const std::string_view ending = ending_of(path);
    return ending == "json" ? speaks_of_settings(path) : is_listed(ending, settings_endings());
}

bool speaks_of_settings(std::string_view text) {
    static const Words parts = split("config conf/ cfg param setting");
    return has_any_part(text, parts);
}

bool speaks_of_output(std::string_view text) {
    static const Words parts =
        split(R"(output -out out= save dump write result metric score report "w 'w)");
    return has_any_part(text, parts);
}

}  // namespace berth::runtime
