#include "launcher/config/access.hpp"

#include <algorithm>

#include "base/environment.hpp"
#include "base/input/text_file.hpp"
#include "base/text.hpp"

namespace berth::launcher {

std::optional<wire::Address> parse_address(std::string_view text) {
    constexpr std::string_view scheme = "http://";
    constexpr long long highest_port = 65'535;
    text = trim(text);
    if (text.starts_with(scheme)) text.remove_prefix(scheme.size());
    if (text.ends_with('/')) text.remove_suffix(1);

    std::string_view host = text;
    std::optional<long long> port = to_integer(text);
    const std::size_t colon = text.rfind(':');
    if (port) {
        host = "";
    } else if (colon != std::string_view::npos &&
               (text.find(':') == colon || text[colon - 1] == ']')) {
        host = text.substr(0, colon);
        port = to_integer(text.substr(colon + 1));
    } else {
        port = 0;
    }
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    if (text.empty() || !port || *port < 0 || *port > highest_port ||
        host.find_first_of(" /[]") != std::string_view::npos) {
        return std::nullopt;
    }
    return wire::Address{std::string(host.empty() ? "127.0.0.1" : host), static_cast<int>(*port)};
}

std::string read_token(const std::optional<std::filesystem::path>& file) {
    constexpr std::size_t longest = 4096;
    const std::string text = file ? read_file_or_pipe(*file, "a token", longest)
                                  : lookup(current_environment(), "BERTH_TOKEN").value_or("");
    const std::string_view token = trim(text);
    const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
    if ((file && token.empty()) || !std::ranges::all_of(token, is_visible)) {
        Where{file ? file->string() : "BERTH_TOKEN"}.reject(
            "a token is one word of ASCII; make one with openssl rand -hex 16");
    }
    return std::string(token);
}

wire::InferRequest read_sample(const std::filesystem::path& path) try {
    wire::InferRequest sample =
        wire::read_request({read_file_or_pipe(path, "a request")}, largest_text_file);
    const auto is_empty = [](const wire::Tensor& input) {
        return std::ranges::count(input.shape, 0) > 0;
    };
    if (sample.inputs.empty() || std::ranges::any_of(sample.inputs, is_empty)) {
        throw wire::ProtocolError("it has an empty input, or none");
    }
    return sample;
} catch (const wire::ProtocolError& error) {
    Where{path.string()}.reject(on_one_line(error.what()) +
                                "; it must be a request in the protocol's JSON");
}

}  // namespace berth::launcher
