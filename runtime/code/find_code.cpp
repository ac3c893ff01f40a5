#include "runtime/code/find_code.hpp"

#include <unistd.h>

#include <algorithm>
#include <deque>

#include "base/environment.hpp"
#include "base/glob.hpp"
#include "record/folder/run_folder.hpp"
#include "runtime/code/file_kinds.hpp"

namespace berth::runtime {
namespace {

namespace fs = std::filesystem;

/// A folder with more holds data, unless the job starts there or names a script in it.
constexpr std::size_t most_entries_of_code = 5000;

/// Links to folders may make a loop.
constexpr int deepest_package = 12;

bool is_there(const fs::path& path) {
    return access(path.c_str(), F_OK) == 0;
}

bool is_an_environment(const fs::path& folder) {
    return is_there(folder / "pyvenv.cfg") || is_there(folder / "conda-meta");
}

/// A program that is built or kept with the project, and not an environment's interpreter.
bool is_own_program(const fs::path& path) {
    return access(path.c_str(), X_OK) == 0 && !is_an_environment(path.parent_path().parent_path());
}

std::string with_home(const std::string& word) {
    static const std::string home = lookup(current_environment(), "HOME").value_or("");
    for (const std::string_view start : {"~/", "$HOME/", "${HOME}/"}) {
        if (word.starts_with(start)) return home + word.substr(start.size() - 1);
    }
    return word;
}

std::vector<fs::path> matches_of(const fs::path& pattern) {
    if (!is_among('*', pattern.native())) return {normal_path(pattern)};
    std::vector<fs::path> paths = paths_matching(pattern);
    for (fs::path& path : paths) path = normal_path(path);
    std::ranges::sort(paths);
    return paths;
}

class CodeFinder {
public:
    CodeFinder(const CodeQuery& query, SourceFiles& sources) : query_(&query), sources_(&sources) {}

    FoundCode run() {
        for (const fs::path& folder : matches_of(query_->folder)) {
            if (std::error_code gone; !is_directory(folder, gone)) continue;
            found_.start_folders.insert(folder);
            if (query_->starts_elsewhere) found_.absolute_names[query_->folder] = folder;
        }
        for (const std::string& word : query_->entered) {
            for (const fs::path& folder : folders_named(word)) found_.start_folders.insert(folder);
        }
        for (const std::string& module : query_->modules) {
            for (const std::string_view part : split(module, ".")) mention(std::string(part));
        }
        for (const std::string& word : query_->files) add_named_files(word);
        for (const fs::path& folder : found_.start_folders) folders_.push_back({folder});
        for (const std::string& word : query_->python_path) {
            for (const fs::path& folder : folders_named(word)) folders_.push_back({folder});
        }
        if (found_.home.empty() && !found_.start_folders.empty()) {
            found_.home = *found_.start_folders.begin();
        }
        while (!folders_.empty() || !files_.empty()) {
            if (!files_.empty()) {
                add_file(files_.extract(files_.begin()).value());
            } else {
                const Folder folder = std::move(folders_.front());
                folders_.pop_front();
                enter(folder);
            }
        }
        return std::move(found_);
    }

private:
    struct Folder {
        fs::path path;
        int depth = 0;
        bool holds_settings = false;
    };

    [[nodiscard]] std::vector<fs::path> places_of(const std::string& word) const {
        const fs::path path = with_home(word);
        if (path.is_absolute()) return matches_of(path);
        std::vector<fs::path> places;
        for (const fs::path& folder : found_.start_folders) {
            std::ranges::move(matches_of(folder / path), std::back_inserter(places));
        }
        return places;
    }

    void note_if_absolute(const std::string& word, const fs::path& path) {
        if (!with_home(word).starts_with('/')) return;
        found_.absolute_names[is_among('*', word) ? path.native() : word] = path;
    }

    [[nodiscard]] std::vector<fs::path> folders_named(const std::string& word) {
        std::vector<fs::path> folders = places_of(word);
        std::erase_if(folders, [](const fs::path& path) {
            std::error_code gone;
            return !is_directory(path, gone) || path.filename() == "site-packages";
        });
        for (const fs::path& folder : folders) note_if_absolute(word, folder);
        return folders;
    }

    void add_named_files(const std::string& word) {
        const bool is_settings = is_settings_file(word) || word.ends_with(".json");
        for (const fs::path& path : places_of(word)) {
            if (!is_source_file(word) && !is_settings && !is_own_program(path)) continue;
            // The like of conda.sh, which a setup sources, belongs to an installation.
            if (path.parent_path().filename() == "profile.d" || !add_file(path)) continue;
            note_if_absolute(word, path);
            if (is_settings) continue;
            folders_.push_back({path.parent_path()});
            if (found_.home.empty() || path.extension() == ".py") found_.home = path.parent_path();
        }
    }

    bool add_file(const fs::path& path) {
        if (found_.files.contains(path)) return true;
        const SourceFile* file = sources_->at(path);
        if (file == nullptr) return false;
        found_.files.insert(path);
        for (const std::string& name : file->mentions) mention(name);
        return true;
    }

    void mention(const std::string& name) {
        if (!mentioned_.insert(name).second) return;
        while (auto folder = unmentioned_folders_.extract(name)) {
            folders_.push_back(folder.mapped());
        }
        while (auto file = unmentioned_files_.extract(name)) files_.insert(file.mapped());
    }

    void enter(const Folder& folder) {
        if (!entered_.insert(folder.path).second) return;
        if (folder.depth > 0 && (folder.depth > deepest_package || is_an_environment(folder.path) ||
                                 is_there(record::RunFolder{folder.path}.journal()) ||
                                 is_there(record::RunFolder{folder.path}.record()))) {
            return;
        }
        std::vector<fs::directory_entry> entries;
        std::error_code gone;
        for (fs::directory_iterator entry(folder.path, gone), end; entry != end;
             entry.increment(gone)) {
            entries.push_back(*entry);
            if (folder.depth > 0 && entries.size() > most_entries_of_code) return;
        }
        for (const fs::directory_entry& entry : entries) {
            const std::string name = entry.path().filename();
            if (name.starts_with('.') || name == "__pycache__" || name == query_->job_file) {
                continue;
            }
            if (entry.is_directory(gone)) {
                consider_folder(folder, name);
            } else if (is_source_file(name)) {
                files_.insert(entry.path());
            } else if (is_settings_file(name) ||
                       (folder.holds_settings && name.ends_with(".json"))) {
                if (folder.holds_settings || mentioned_.contains(name)) {
                    files_.insert(entry.path());
                } else {
                    unmentioned_files_.emplace(name, entry.path());
                }
            }
        }
    }

    void consider_folder(const Folder& parent, const std::string& name) {
        static const Words of_settings = split("conf confs config configs cfg cfgs");
        const Folder folder{parent.path / name, parent.depth + 1,
                            parent.holds_settings || is_listed(name, of_settings)};
        if (folder.holds_settings || name == "src" || mentioned_.contains(name) ||
            is_there(folder.path / "__init__.py")) {
            folders_.push_back(folder);
        } else {
            unmentioned_folders_.emplace(name, folder);
        }
    }

    const CodeQuery* query_;
    SourceFiles* sources_;
    FoundCode found_;
    std::deque<Folder> folders_;  ///< Still to be entered.
    std::set<fs::path> files_;    ///< Still to be read.
    std::set<fs::path> entered_;
    std::set<std::string> mentioned_;
    std::multimap<std::string, Folder> unmentioned_folders_;
    std::multimap<std::string, fs::path> unmentioned_files_;
};

}  // namespace

FoundCode find_code(const CodeQuery& query, SourceFiles& sources) {
    return CodeFinder(query, sources).run();
}

std::filesystem::path normal_path(const std::filesystem::path& path) {
    const std::filesystem::path normal = path.lexically_normal();
    return normal.has_filename() ? normal : normal.parent_path();
}

}  // namespace berth::runtime
