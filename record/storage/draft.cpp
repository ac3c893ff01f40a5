#include "record/storage/draft.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/descriptor.hpp"
#include "base/errors.hpp"

namespace berth::record {

Draft::Draft(const std::filesystem::path& place)
    : place_(place), path_(place.parent_path() / ("." + place.filename().string() + ".draft")) {
    // A draft that a kill left may be a second name of a file that must not be written over.
    unlink(path_.c_str());
}

Draft::~Draft() {
    if (!is_published_) unlink(path_.c_str());
}

void Draft::publish(const BeforeChange& before_change) {
    Descriptor file = Descriptor::open(path_, O_WRONLY);
    if (!file.sync() || !file.close()) throw_errno("cannot write " + path_.filename().string());
    before_change();
    rename(path_, place_);
    is_published_ = true;
    sync_folder(place_.parent_path());
}

void sync_folder(const std::filesystem::path& folder) {
    std::ignore = Descriptor::try_open(folder, O_RDONLY | O_DIRECTORY).sync();
}

void link_or_copy(const std::filesystem::path& file, const std::filesystem::path& name) {
    if (link(file.c_str(), name.c_str()) != 0) copy_file(file, name);
}

bool tells_of_no_room(std::string_view message) {
    return std::ranges::any_of(std::array{ENOSPC, EDQUOT}, [&](int error) {
        return message.find(std::generic_category().message(error)) != std::string_view::npos;
    });
}

}  // namespace berth::record
