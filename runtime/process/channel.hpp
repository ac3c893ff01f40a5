#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>

#include "base/codec.hpp"
#include "base/descriptor.hpp"

namespace berth::runtime {

/// Whole messages over a stream socket between two of berth's processes on one node.
class Channel {
public:
    explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

    [[nodiscard]] pollfd to_poll() const { return {socket_.number(), POLLIN, 0}; }

    [[nodiscard]] bool is_ready() const {
        pollfd event = to_poll();
        return poll(&event, 1, 0) > 0;
    }

    /// Whether the other end will send no more, even if some of its messages are still unread.
    [[nodiscard]] bool has_hung_up() const {
        pollfd event{socket_.number(), POLLRDHUP, 0};
        return poll(&event, 1, 0) > 0;
    }

    /// Ends the stream of messages to the other end. The channel is ready once that end has gone.
    void hang_up() const { shutdown(socket_.number(), SHUT_WR); }

    /// Does nothing if the other end has gone; `receive` is where that shows.
    template <typename Message>
    void send(const Message& message) const {
        std::ignore = socket_.write(Encoder::encode(Encoder::encode(message)));
    }

    /// For a short message that the next of its kind replaces: it is dropped if the other end is so
    /// far behind, as when it is frozen, that sending might wait.
    template <typename Message>
    void offer(const Message& message) const {
        pollfd room{socket_.number(), POLLOUT, 0};
        if (poll(&room, 1, 0) > 0) send(message);
    }

    /// Waits for a message. Nothing if the other end has gone.
    template <typename Message>
    [[nodiscard]] std::optional<Message> receive() const {
        const std::string header = socket_.read(sizeof(std::uint32_t));
        if (header.size() < sizeof(std::uint32_t)) return std::nullopt;
        const auto length = Decoder::decode<std::uint32_t>(header);
        const std::string bytes = socket_.read(length);
        if (bytes.size() < length) return std::nullopt;
        return Decoder::decode<Message>(bytes);
    }

private:
    Descriptor socket_;
};

}  // namespace berth::runtime
