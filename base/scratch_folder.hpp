#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/errors.hpp"

namespace berth::inline base {

/// A new private folder, by default under TMPDIR, removed with all that it holds.
class ScratchFolder {
public:
    ScratchFolder() : ScratchFolder(usual_parent()) {}
    explicit ScratchFolder(const std::filesystem::path& parent) {
        std::string pattern = parent / "berth-XXXXXX";
        if (mkdtemp(pattern.data()) == nullptr) throw_errno("cannot make a folder like " + pattern);
        path_ = pattern;
    }
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
    static std::filesystem::path usual_parent() {
        std::error_code unusable;
        const std::filesystem::path parent = std::filesystem::temp_directory_path(unusable);
        return unusable ? "/tmp" : parent;
    }

    std::filesystem::path path_;
};

}  // namespace berth::inline base
