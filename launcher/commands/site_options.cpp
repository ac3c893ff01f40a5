#include "launcher/commands/site_options.hpp"

#include <algorithm>

namespace berth::launcher {
namespace {

std::string option_for(const analysis::SiteKey& key) {
    std::string name = key.name;
    std::ranges::replace(name, '_', '-');
    return name;
}

}  // namespace

std::vector<Option> with_site_options(std::vector<Option> options) {
    static const auto names = [] {
        std::array<std::string, analysis::site_keys.size()> all;
        std::ranges::transform(analysis::site_keys, all.begin(), option_for);
        return all;
    }();
    for (std::size_t i = 0; i < analysis::site_keys.size(); ++i) {
        options.push_back(
            {names.at(i).c_str(), analysis::site_keys.at(i).value, analysis::site_keys.at(i).help});
    }
    return options;
}

analysis::Site site_in(const CommandLine& line) {
    analysis::Site site;
    for (const analysis::SiteKey& key : analysis::site_keys) {
        if (const auto text = line.text(option_for(key))) {
            site.set(key.name, {*text, "--" + option_for(key), "from the command line"}, {},
                     analysis::Site::Pipes::allowed);
        }
    }
    return site;
}

}  // namespace berth::launcher
