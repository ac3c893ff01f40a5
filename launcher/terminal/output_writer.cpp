#include "launcher/terminal/output_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "base/descriptor.hpp"
#include "launcher/terminal/terminal.hpp"
#include "record/folder/run_folder.hpp"

namespace berth::launcher {
namespace {

constexpr std::uint64_t catching_up_bytes = std::uint64_t{256} << 10U;

/// A job outlives its reader, but `berth run -- yes | head` must not fill the disk.
constexpr std::uint64_t most_unread_bytes = std::uint64_t{512} << 20U;

/// One of berth's own streams.
class Outlet {
public:
    explicit Outlet(int stream) : descriptor_(way_out(stream)) {}

    void write(std::string_view bytes) {
        if (!bytes.empty()) last_ = bytes.back();
        while (is_open_ && !bytes.empty()) {
            const ssize_t count = ::write(descriptor_.number(), bytes.data(), bytes.size());
            if (count >= 0) {
                bytes.remove_prefix(static_cast<std::size_t>(count));
            } else if (errno == EAGAIN) {
                std::array room{pollfd{descriptor_.number(), POLLOUT, 0}};
                wait_for(room, never);
            } else {
                is_open_ = errno == EINTR;
            }
        }
        unread_bytes_ += bytes.size();
    }

    /// The task's terminal has put a carriage return before each newline, and the user's will do so
    /// again. A newline without one only moves down, as ESC D does.
    void write_from_terminal(std::string_view bytes) {
        std::string shown;
        char before = last_;
        for (const char byte : bytes) {
            if (byte == '\n' && shown.ends_with('\r')) shown.pop_back();
            if (std::exchange(before, byte) != '\r' && byte == '\n') {
                shown += "\033D";
            } else {
                shown += byte;
            }
        }
        write(shown);
    }

    void write_from_log(const std::string& log, std::uint64_t offset, std::uint64_t count) {
        const Descriptor file = Descriptor::try_open(log, O_RDONLY);
        while (count > 0 && is_open_) {
            const std::uint64_t part = std::min(catching_up_bytes, count);
            write(file.read_at(offset, part));
            offset += part;
            count -= part;
        }
        unread_bytes_ += count;
    }

    [[nodiscard]] bool is_flooded_unread() const { return unread_bytes_ > most_unread_bytes; }

    void end_line() {
        if (last_ != '\n') write("\n");
    }

private:
    Descriptor descriptor_;
    bool is_open_ = true;
    std::uint64_t unread_bytes_ = 0;
    char last_ = '\n';
};

}  // namespace

class OutputWriter::Queue : public std::enable_shared_from_this<Queue> {
public:
    struct Item {
        runtime::Output output;
        std::string log_stem;
        std::string own_lines;
        Then then;
    };

    Queue(Destination output, Destination errors) : output_(output), errors_(errors) {}

    /// The thread starts with the first item, so that the spawner is forked before it.
    void add(Item item) {
        const std::scoped_lock lock(mutex_);
        items_.push_back(std::move(item));
        changed_.notify_all();
        if (std::exchange(has_thread_, true)) return;
        std::thread([self = shared_from_this()] { self->serve(); }).detach();
    }

    void close() {
        const std::scoped_lock lock(mutex_);
        is_closed_ = true;
        changed_.notify_all();
    }

    bool empties_within(Seconds time) {
        std::unique_lock lock(mutex_);
        return changed_.wait_for(lock, std::chrono::duration<double>(time),
                                 [this] { return items_.empty(); });
    }

private:
    void serve() {
        std::unique_lock lock(mutex_);
        for (;;) {
            changed_.wait(lock, [this] { return is_closed_ || !items_.empty(); });
            if (is_closed_) return;
            const Item& item = items_.front();
            lock.unlock();
            write(item);
            const runtime::OutputShown shown{outlet_of(output_).is_flooded_unread(),
                                             outlet_of(errors_).is_flooded_unread()};
            lock.lock();
            if (item.then && !is_closed_) item.then(shown);
            items_.pop_front();
            changed_.notify_all();
        }
    }

    Outlet& outlet_of(Destination to) {
        return outlets_.try_emplace(to.stream, to.stream).first->second;
    }

    void write(const Item& item) {
        for (const runtime::OutputPiece& piece : item.output.pieces) {
            const Destination to = piece.is_errors ? errors_ : output_;
            if (piece.log_bytes > 0) {
                const char* const ending =
                    piece.is_errors ? record::log_ending::errors : record::log_ending::output;
                outlet_of(to).write_from_log(item.log_stem + ending, piece.log_offset,
                                             piece.log_bytes);
            } else if (to.is_terminal) {
                outlet_of(to).write_from_terminal(piece.bytes);
            } else {
                outlet_of(to).write(piece.bytes);
            }
        }
        if (item.own_lines.empty()) return;
        outlet_of(errors_).end_line();
        outlet_of(errors_).write(item.own_lines);
    }

    Destination output_;
    Destination errors_;
    std::map<int, Outlet> outlets_;

    std::mutex mutex_;  ///< Guards all below.
    std::condition_variable changed_;
    std::deque<Item> items_;
    bool has_thread_ = false;
    bool is_closed_ = false;
};

OutputWriter::OutputWriter(Destination output, Destination errors)
    : queue_(std::make_shared<Queue>(output, errors)) {}

OutputWriter::~OutputWriter() {
    queue_->close();
}

void OutputWriter::write(runtime::Output output, std::string log_stem, Then then) {
    queue_->add({std::move(output), std::move(log_stem), "", std::move(then)});
}

void OutputWriter::say(std::string lines) {
    queue_->add({.own_lines = std::move(lines)});
}

bool OutputWriter::catches_up_within(Seconds time) const {
    return queue_->empties_within(time);
}

}  // namespace berth::launcher
