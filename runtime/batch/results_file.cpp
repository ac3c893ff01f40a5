#include "runtime/batch/results_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "runtime/batch/file_lines.hpp"

namespace berth::runtime {

ResultsFile::ResultsFile(std::filesystem::path path,
                         const std::function<void(const ResultKey&)>& visit)
    : path_(std::move(path)) {
    constexpr std::size_t longest_row = std::size_t{1} << 32U;
    constexpr std::string_view remedy = "remove the line, and its request will be asked again";
    const std::string name = path_.string();
    const Descriptor earlier = Descriptor::try_open(path_, O_RDONLY | O_NONBLOCK);
    if (!earlier && errno == ENOENT) return;
    if (!earlier) Where{name}.reject("cannot be read: " + errno_text());
    each_line(earlier, name, longest_row, remedy, [&](const FileLine& row) {
        if (torn_at_) return;
        if (const auto key = ResultKey::read(row.text)) {
            lacks_last_newline_ = !row.is_ended;
            visit(*key);
        } else if (!row.is_ended || row.text.find('\0') != std::string_view::npos) {
            // A kill leaves half a row, and a node's crash may leave zeros in the last write.
            torn_at_ = row.offset;
        } else {
            Where{name, row.number}.reject(fmt::format("this is no result of berth's; {}", remedy));
        }
    });
}

bool ResultsFile::is_behind() const {
    constexpr std::size_t most_unwritten = 32U << 20U;
    return unwritten_.size() > most_unwritten;
}

bool ResultsFile::open() {
    file_ = Descriptor::try_open(path_, O_WRONLY | O_CREAT | O_APPEND);
    return file_ && (!torn_at_ || ftruncate(file_.number(), static_cast<off_t>(*torn_at_)) == 0) &&
           (!lacks_last_newline_ || file_.write("\n"));
}

/// After a failure nothing more is written, so that half a row can only be the file's end.
void ResultsFile::append(std::string_view rows) {
    if (has_failed_) return;
    has_failed_ = !((file_ || open()) && file_.write(rows) && file_.sync());
    if (has_failed_) {
        throw std::runtime_error(
            fmt::format("cannot write {}: {}; mend that, and go on with --resume", path_.string(),
                        errno_text()));
    }
    if (!file_.is_at(path_)) {
        has_failed_ = true;
        throw std::runtime_error(path_.string() + " was moved or removed; go on with --resume");
    }
}

void ResultsFile::write_some() {
    if (writing_.valid()) {
        if (writing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
        writing_.get();
    }
    if (unwritten_.empty()) return;
    writing_ = std::async(std::launch::async,
                          [this, rows = std::exchange(unwritten_, {})] { append(rows); });
}

void ResultsFile::write_all() {
    if (writing_.valid()) writing_.get();
    if (!unwritten_.empty() || (torn_at_ && !file_)) append(std::exchange(unwritten_, {}));
}

}  // namespace berth::runtime
