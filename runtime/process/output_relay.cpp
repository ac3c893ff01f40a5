#include "runtime/process/output_relay.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace berth::runtime {
namespace {

/// Two batches must fit the socket to the worker, so that a frozen worker cannot hold up the
/// supervisor.
constexpr std::size_t batch_bytes = std::size_t{32} << 10U;

/// A pipe holds no more. Only a process that has escaped its supervisor could write on for ever.
constexpr std::size_t most_last_reads = (std::size_t{1} << 20U) / 4096;

}  // namespace

OutputRelay::OutputRelay(Stream output, Stream errors)
    : sources_{Source{std::move(output), {.is_errors = false}},
               Source{std::move(errors), {.is_errors = true}}} {}

bool OutputRelay::is_full() const {
    return gathered_bytes_ >= batch_bytes;
}

std::array<pollfd, 2> OutputRelay::to_poll() const {
    const auto of = [this](const Source& from) {
        return pollfd{from.is_terminal && is_full() ? -1 : from.source.number(), POLLIN, 0};
    };
    return {of(sources_[0]), of(sources_[1])};
}

void OutputRelay::read() {
    for (Source& from : sources_) {
        if (!from.is_terminal || !is_full()) read(from);
    }
}

void OutputRelay::close(const OutputShown& shown) {
    if (shown.closes_output && !sources_[0].is_terminal) sources_[0].source = {};
    if (shown.closes_errors && !sources_[1].is_terminal) sources_[1].source = {};
}

void OutputRelay::read_the_rest() {
    for (Source& from : sources_) {
        for (std::size_t reads = 0; reads < most_last_reads && read(from); ++reads) {
        }
        if (from.holds_a_return) std::ignore = from.log.write("\r");
    }
}

bool OutputRelay::read(Source& from) {
    if (!from.source) return false;
    std::array<char, batch_bytes> buffer;
    const ssize_t count = ::read(from.source.number(), buffer.data(), buffer.size());
    if (count == 0) from.source = {};
    if (count <= 0) return false;
    const std::string_view bytes(buffer.data(), static_cast<std::size_t>(count));

    OutputPiece& left = from.left_in_log;
    const bool is_left = !from.is_terminal && is_full();
    if (is_left && left.log_bytes == 0) left.log_offset = from.log.size();
    if (is_left) {
        left.log_bytes += bytes.size();
    } else {
        gather(left.is_errors, bytes);
    }
    if (from.is_terminal) {
        log_lines(from, bytes);
    } else {
        std::ignore = from.log.write(bytes);
    }
    return true;
}

/// Without the carriage return that a terminal puts before each newline.
void OutputRelay::log_lines(Source& from, std::string_view bytes) {
    std::string lines;
    for (const char byte : bytes) {
        if (std::exchange(from.holds_a_return, byte == '\r') && byte != '\n') lines += '\r';
        if (byte != '\r') lines += byte;
    }
    std::ignore = from.log.write(lines);
}

void OutputRelay::gather(bool is_errors, std::string_view bytes) {
    std::vector<OutputPiece>& pieces = gathered_.pieces;
    if (pieces.empty() || pieces.back().is_errors != is_errors) {
        pieces.push_back({.is_errors = is_errors});
        gathered_bytes_ += sizeof(OutputPiece);
    }
    pieces.back().bytes += bytes;
    gathered_bytes_ += bytes.size();
}

std::optional<Output> OutputRelay::take() {
    if (gathered_.pieces.empty()) return std::nullopt;
    for (Source& from : sources_) {
        if (from.left_in_log.log_bytes == 0) continue;
        // NFS shows other nodes what was written once a descriptor of the file has been closed.
        std::ignore = Descriptor(fcntl(from.log.number(), F_DUPFD_CLOEXEC, 0)).close();
        gathered_.pieces.push_back(from.left_in_log);
        from.left_in_log.log_bytes = 0;
    }
    gathered_bytes_ = 0;
    return std::exchange(gathered_, {});
}

}  // namespace berth::runtime
