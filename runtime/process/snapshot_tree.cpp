#include "runtime/process/snapshot_tree.hpp"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "base/codec.hpp"
#include "base/descriptor.hpp"
#include "base/errors.hpp"
#include "base/token.hpp"
#include "record/folder/folder_access.hpp"

namespace berth::runtime {
namespace {

namespace fs = std::filesystem;

constexpr const char* contents_name = "contents";

/// Python's compiled files belong to the sources beside them.
std::set<std::string> names_to_link(const fs::path& folder) {
    std::set<std::string> names;
    std::error_code gone;
    for (fs::directory_iterator entry(folder, gone), end; entry != end; entry.increment(gone)) {
        names.insert(entry->path().filename());
    }
    names.erase("__pycache__");
    return names;
}

bool is_link_to(const fs::path& link, const fs::path& target) {
    std::error_code no_link;
    return read_symlink(link, no_link) == target;
}

fs::file_type type_at(const fs::path& path) {
    std::error_code gone;
    return symlink_status(path, gone).type();
}

fs::path draft_beside(const fs::path& path) {
    return path.parent_path() / (".berth-" + new_token());
}

/// Whether the output may take that place. A job that saves by renaming has replaced its link, and
/// meant to replace the original. A folder is never replaced, nor is a newer file.
bool may_take_place(const fs::path& output, const fs::path& place) {
    if (type_at(place) == fs::file_type::not_found || is_link_to(place, output)) return true;
    std::error_code fault;
    return is_regular_file(output, fault) && is_regular_file(place, fault) &&
           last_write_time(output, fault) >= last_write_time(place, fault);
}

/// Calls `put` for the output, or for its parts if there is a folder in its place. Returns those
/// that found no place.
std::vector<fs::path> put_in_place(const fs::path& output, const fs::path& place, const auto& put) {
    std::vector<fs::path> left;
    for (std::vector<std::pair<fs::path, fs::path>> parts{{output, place}}; !parts.empty();) {
        const auto [from, to] = std::move(parts.back());
        parts.pop_back();
        if (may_take_place(from, to)) {
            if (!put(from, to)) left.push_back(from);
        } else if (std::error_code gone;
                   type_at(from) == fs::file_type::directory && is_directory(to, gone)) {
            for (const std::string& name : names_to_link(from)) {
                parts.emplace_back(from / name, to / name);
            }
        } else {
            left.push_back(from);
        }
    }
    return left;
}

bool show_output(const fs::path& output, const fs::path& place) {
    if (is_link_to(place, output)) return true;
    const fs::path draft = draft_beside(place);
    std::error_code fault;
    create_symlink(output, draft, fault);
    if (!fault) rename(draft, place, fault);
    return !fault;
}

bool move_output(const fs::path& output, const fs::path& place, bool may_copy) {
    std::error_code fault;
    const auto move_from = [&](const fs::path& source) {
        // A folder cannot be renamed over a link.
        if (is_link_to(place, output)) remove(place, fault);
        rename(source, place, fault);
        return !fault;
    };
    if (move_from(output)) return true;
    const bool is_elsewhere = fault == std::errc::cross_device_link;
    show_output(output, place);
    if (!is_elsewhere || !may_copy) return false;
    const fs::path draft = draft_beside(place);
    copy(output, draft, fs::copy_options::recursive | fs::copy_options::copy_symlinks, fault);
    const bool is_moved = !fault && move_from(draft);
    remove_all(is_moved ? output : draft, fault);
    return is_moved;
}

/// A folder whose parts have been moved would hide the original from the next leg's jobs.
void remove_emptied(const fs::path& top) {
    std::vector<fs::path> folders;
    std::error_code not_empty;
    if (type_at(top) != fs::file_type::directory) return;
    for (fs::recursive_directory_iterator entry(top, not_empty), end; entry != end;
         entry.increment(not_empty)) {
        if (type_at(entry->path()) == fs::file_type::directory) folders.push_back(entry->path());
    }
    for (; !folders.empty(); folders.pop_back()) remove(folders.back(), not_empty);
    remove(top, not_empty);
}

fs::path copy_in(const fs::path& snapshot, const fs::path& original) {
    return snapshot / "files" / original.relative_path();
}

}  // namespace

std::string read_snapshot_file(const fs::path& path) {
    const Descriptor file = Descriptor::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!record::is_own_file(file.number(), record::writing_by_others)) {
        throw InputError(path.string() + ": is not yours alone, so the run cannot trust it");
    }
    return file.read(file.size());
}

void write_snapshot_file(const fs::path& path, std::string_view bytes) {
    const fs::path draft = draft_beside(path);
    Descriptor file = Descriptor::open(draft, O_WRONLY | O_CREAT | O_EXCL);
    permissions(draft, fs::perms::owner_read | fs::perms::owner_write);
    if (!file.write(bytes) || !file.close()) throw_errno("cannot write " + path.string());
    rename(draft, path);
}

SnapshotTree::SnapshotTree(fs::path folder)
    : folder_(std::move(folder)),
      contents_(Decoder::decode<Contents>(read_snapshot_file(folder_ / contents_name))) {}

void SnapshotTree::make(const fs::path& folder, const Contents& contents) {
    for (const std::string& original : contents.folders) {
        create_directories(copy_in(folder, original));
    }
    for (const std::string& original : contents.files) {
        copy_file(original, copy_in(folder, original));
    }
    write_snapshot_file(folder / contents_name, Encoder::encode(contents));
}

fs::path SnapshotTree::copy_of(const fs::path& original) const {
    return copy_in(folder_, original);
}

bool SnapshotTree::has_folder(const fs::path& original) const {
    return std::ranges::binary_search(contents_.folders, original.native());
}

std::vector<fs::path> SnapshotTree::outputs_in(const fs::path& folder) const {
    std::vector<fs::path> outputs;
    for (const std::string& name : names_to_link(copy_of(folder))) {
        const fs::path original = folder / name;
        // A folder that was too large to link may still lead to one that was not.
        const auto below = std::ranges::lower_bound(contents_.folders, original.native() + "/");
        const bool is_own =
            std::ranges::binary_search(contents_.files, original.native()) ||
            has_folder(original) ||
            (below != contents_.folders.end() && below->starts_with(original.native() + "/"));
        if (!is_own && !is_link_to(copy_of(original), original)) outputs.push_back(original);
    }
    return outputs;
}

void SnapshotTree::link() const {
    std::error_code raced;
    for (const fs::path folder : contents_.folders) {
        for (const fs::path& output : outputs_in(folder)) {
            put_in_place(copy_of(output), output, show_output);
        }
        const std::set<std::string> copied = names_to_link(copy_of(folder));
        const std::set<std::string> originals = names_to_link(folder);
        for (const std::string& name : originals) {
            const fs::path original = folder / name;
            if (copied.contains(name) || name.starts_with(".berth-")) continue;
            if (!is_link_to(original, copy_of(original))) {
                create_symlink(original, copy_of(original), raced);
            } else if (type_at(copy_of(original)) == fs::file_type::not_found) {
                remove(original, raced);  // a job has removed its output
            }
        }
        for (const std::string& name : copied) {
            const fs::path original = folder / name;
            if (!originals.contains(name) && is_link_to(copy_of(original), original)) {
                remove(copy_of(original), raced);
            }
        }
    }
}

std::vector<fs::path> SnapshotTree::unlink(bool may_copy) const {
    link();
    std::vector<fs::path> left;
    const auto move = [&](const fs::path& from, const fs::path& to) {
        return move_output(from, to, may_copy);
    };
    std::error_code gone;
    for (const fs::path folder : contents_.folders) {
        for (const fs::path& output : outputs_in(folder)) {
            const std::vector<fs::path> parts = put_in_place(copy_of(output), output, move);
            left.insert(left.end(), parts.begin(), parts.end());
            if (parts.empty()) remove_emptied(copy_of(output));
        }
        for (const std::string& name : names_to_link(copy_of(folder))) {
            if (is_link_to(copy_of(folder / name), folder / name)) {
                remove(copy_of(folder / name), gone);
            }
        }
    }
    return left;
}

}  // namespace berth::runtime
