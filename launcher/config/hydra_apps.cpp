#include "launcher/config/hydra_apps.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_script_bytes = std::size_t{1} << 20U;

bool mentions(std::string_view text, std::string_view words) {
    return text.find(words) != std::string_view::npos;
}

/// The source from its call of `hydra.main`, or of NeMo's or hydra-zen's stand-in for that. Empty
/// if it has none outside comments and strings.
std::string_view from_hydra_main(std::string_view source) {
    const bool imports_main = mentions(source, "from hydra import main");
    bool is_in_docstring = false;
    for (const std::string_view line : split(source, "\n")) {
        const std::string_view code = trim(line.substr(0, line.find_first_of("#'\"")));
        if (!is_in_docstring &&
            (mentions(code, "hydra.main(") || mentions(code, "@hydra_runner(") ||
             mentions(code, ".hydra_main(") || (imports_main && code.starts_with("@main(")))) {
            return source.substr(static_cast<std::size_t>(code.data() - source.data()));
        }
        const std::size_t quotes = line.find(R"(""")");
        if (quotes != std::string_view::npos && quotes == line.rfind(R"(""")")) {
            is_in_docstring = !is_in_docstring;
        }
    }
    return {};
}

/// It is sought under each text in the call, one of which is its config_path, and the usual names.
bool has_output_group(const std::filesystem::path& script, std::string_view main_call) {
    constexpr std::size_t longest_call = 500;
    Words folders =
        split(main_call.substr(0, std::min(main_call.find("def "), longest_call)), "'\"");
    folders.insert(folders.end(), {"conf", "config", "configs"});
    return std::ranges::any_of(folders, [&](std::string_view folder) {
        std::error_code unreadable;
        return exists(script.parent_path() / folder / "hydra/output", unreadable);
    });
}

}  // namespace

const HydraUse& HydraApps::use_in(const std::filesystem::path& script) {
    const auto [entry, is_new] = known_.try_emplace(script);
    HydraUse& use = entry->second;
    if (!is_new) return use;
    const Descriptor file = Descriptor::try_open(script, O_RDONLY | O_NONBLOCK);
    const std::string source = file ? file.read(most_script_bytes) : "";
    const std::string_view first_line = std::string_view(source).substr(0, source.find('\n'));
    const bool has_python_shebang = first_line.starts_with("#!") && mentions(first_line, "python");
    if (script.extension() != ".py" && !has_python_shebang) {
        use.writes_overrides = mentions(source, "hydra.");
    } else if (const std::string_view call = from_hydra_main(source); !call.empty()) {
        use = {.is_app = true, .has_output_group = has_output_group(script, call)};
    }
    return use;
}

}  // namespace berth::launcher
