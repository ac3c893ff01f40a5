#include "launcher/config/host_list.hpp"

#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_host_names = 1'000'000;
constexpr std::size_t most_host_bytes = std::size_t{32} << 20U;

/// Some text, and then each of the numbers in the brackets after it, if there are any.
struct NamePart {
    struct Numbers {
        long long first = 0;
        long long last = 0;
        std::size_t digits = 0;
    };
    std::string_view text;
    std::vector<Numbers> ranges;

    [[nodiscard]] double count() const {
        double sum = 0;
        for (const Numbers& range : ranges) {
            sum += static_cast<double>(range.last - range.first) + 1;
        }
        return std::max(sum, 1.0);
    }

    [[nodiscard]] std::size_t longest() const {
        std::size_t digits = 0;
        for (const Numbers& range : ranges) {
            digits = std::max({digits, range.digits, fmt::formatted_size("{}", range.last)});
        }
        return text.size() + digits;
    }

    [[nodiscard]] std::vector<std::string> spellings() const {
        std::vector<std::string> all;
        for (const auto& [first, last, digits] : ranges) {
            for (long long step = 0; step <= last - first; ++step) {
                all.push_back(fmt::format("{}{:0{}}", text, first + step, digits));
            }
        }
        if (all.empty()) all.emplace_back(text);
        return all;
    }
};

/// From "01-02,7". Empty if that is malformed.
std::vector<NamePart::Numbers> ranges_in(std::string_view text) {
    std::vector<NamePart::Numbers> ranges;
    for (const std::string_view range : split(text, ",")) {
        const std::string_view low = range.substr(0, range.find('-'));
        const auto first = to_integer(low);
        const auto last = low == range ? first : to_integer(range.substr(low.size() + 1));
        if (!first || !last || *last < *first) return {};
        ranges.push_back({*first, *last, low.size()});
    }
    return ranges;
}

/// Takes the list's first pattern, up to a comma outside brackets. Nothing if it is malformed.
std::optional<std::vector<NamePart>> take_pattern(std::string_view& list) {
    std::vector<NamePart> parts;
    while (!list.empty() && !list.starts_with(',')) {
        NamePart& part = parts.emplace_back(NamePart{list.substr(0, list.find_first_of(",["))});
        list.remove_prefix(part.text.size());
        if (!list.starts_with('[')) break;
        const std::size_t close = list.find(']');
        if (close != std::string_view::npos) part.ranges = ranges_in(list.substr(1, close - 1));
        if (part.ranges.empty()) return std::nullopt;
        list.remove_prefix(close + 1);
    }
    if (!list.empty()) list.remove_prefix(1);
    return parts;
}

/// The last part changes fastest.
void add_names(const std::vector<NamePart>& parts, std::size_t count,
               std::vector<std::string>& names) {
    const std::size_t first = names.size();
    names.resize(first + count);
    std::size_t stride = count;
    for (const NamePart& part : parts) {
        const std::vector<std::string> spellings = part.spellings();
        stride /= spellings.size();
        for (std::size_t i = 0; i < count; ++i) {
            names[first + i] += spellings[i / stride % spellings.size()];
        }
    }
}

}  // namespace

std::vector<std::string> HostLists::expand(std::string_view list, const Where& where) {
    std::vector<std::string> names;
    for (std::string_view rest = list; !rest.empty();) {
        const std::optional<std::vector<NamePart>> parts = take_pattern(rest);
        if (!parts) {
            where.reject(fmt::format("{} is not a list of names; write it as gpu[01-04,07]",
                                     in_quotes(list)));
        }
        if (parts->empty()) continue;
        double count = 1;
        double length = 0;
        for (const NamePart& part : *parts) {
            count *= part.count();
            length += static_cast<double>(part.longest());
        }
        if (count > static_cast<double>(most_host_names - names_) ||
            count * length > static_cast<double>(most_host_bytes - bytes_)) {
            where.reject(fmt::format(
                "{} takes the file past the limit of {} names, or {} MiB of them; list only the "
                "nodes that exist",
                in_quotes(list), most_host_names, most_host_bytes >> 20U));
        }
        names_ += static_cast<std::size_t>(count);
        bytes_ += static_cast<std::size_t>(count * length);
        add_names(*parts, static_cast<std::size_t>(count), names);
    }
    return names;
}

}  // namespace berth::launcher
