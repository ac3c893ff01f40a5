// Tells from a script's source whether it is a Hydra app.
#pragma once

#include <filesystem>
#include <map>

namespace berth::launcher {

struct HydraUse {
    bool is_app = false;
    bool has_output_group = false;  ///< Its config may pick a hydra/output of its own.
    bool writes_overrides = false;  ///< It is a shell script that may put its arguments in one.
};

/// Reads each script once, however many jobs run it.
class HydraApps {
public:
    [[nodiscard]] const HydraUse& use_in(const std::filesystem::path& script);

private:
    std::map<std::filesystem::path, HydraUse> known_;
};

}  // namespace berth::launcher
