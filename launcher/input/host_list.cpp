#include "launcher/input/host_list.hpp"

#include <utility>

#include <fmt/format.h>

#include "launcher/input/suggest.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

constexpr std::size_t most_names = 1'000'000;

/// Each of `stems` followed by each number of "01-02,7". Empty if that is malformed or too many.
std::vector<std::string> with_numbers(const std::vector<std::string>& stems,
                                      std::string_view ranges) {
    std::vector<std::string> names;
    for (const std::string& stem : stems) {
        for (const std::string_view range : split(ranges, ",")) {
            const std::string_view low = range.substr(0, range.find('-'));
            const auto first = to_integer(low);
            const auto last = low == range ? first : to_integer(range.substr(low.size() + 1));
            if (!first || !last || *last < *first ||
                std::cmp_greater(*last - *first, most_names - names.size())) {
                return {};
            }
            for (long long step = 0; step <= *last - *first; ++step) {
                names.push_back(fmt::format("{}{:0{}}", stem, *first + step, low.size()));
            }
        }
    }
    return names;
}

}  // namespace

std::vector<std::string> expand_host_list(std::string_view list, const Where& where) {
    std::vector<std::string> names;
    std::vector<std::string> stems{""};
    for (std::size_t at = 0; at <= list.size(); ++at) {
        if (at == list.size() || list[at] == ',') {
            if (!stems.front().empty()) names.insert(names.end(), stems.begin(), stems.end());
            stems = {""};
        } else if (list[at] == '[') {
            const std::size_t close = list.find(']', at);
            stems = close == std::string_view::npos
                        ? std::vector<std::string>{}
                        : with_numbers(stems, list.substr(at + 1, close - at - 1));
            at = close;
        } else {
            for (std::string& stem : stems) stem += list[at];
        }
        if (stems.empty() || names.size() > most_names) {
            where.reject(
                fmt::format("{} is not a list of up to {} names; write it as gpu[01-04,07]",
                            in_quotes(list), most_names));
        }
    }
    return names;
}

}  // namespace berth
