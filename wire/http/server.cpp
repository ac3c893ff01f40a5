#include "wire/http/server.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <list>

#include <boost/asio/io_context.hpp>
#include <boost/beast/core/string.hpp>

#include "wire/http/local_socket.hpp"
#include "wire/http/stream.hpp"

namespace berth::wire {
namespace {

class Connection;

constexpr double longest_idle_seconds = 300;
constexpr double slowest_bytes_per_second = 32 << 10;
constexpr std::size_t small_body = 64U << 10U;
constexpr std::size_t most_unsent_events = 32U << 10U;
constexpr std::size_t most_connections = 16'384;

/// Left to the rest of the process.
constexpr std::size_t spare_descriptors = 512;

auto resolve(asio::io_context& context, const std::string& host, int port) {
    ErrorCode error;
    auto found = asio::ip::tcp::resolver(context).resolve(host, std::to_string(port),
                                                          asio::ip::tcp::resolver::passive, error);
    if (error) throw std::runtime_error(error.message());
    return found;
}

/// IPv4 if the name has both, as that is what most clients try.
asio::ip::tcp::endpoint likeliest(const asio::ip::tcp::resolver::results_type& found) {
    return std::ranges::max_element(
               found, {}, [](const auto& entry) { return entry.endpoint().address().is_v4(); })
        ->endpoint();
}

/// In a time that says nothing of where they differ.
bool is_same_secret(std::string_view given, std::string_view secret) {
    std::size_t difference = given.size() ^ secret.size();
    for (std::size_t i = 0; i < given.size(); ++i) {
        difference |= static_cast<std::size_t>(given[i] != secret[i % secret.size()]);
    }
    return difference == 0;
}

}  // namespace

struct HttpServer::Listener : std::enable_shared_from_this<Listener> {
    Listener(EventLoop& own_loop, ServerLimits own_limits)
        : loop(&own_loop), limits(own_limits), acceptor(own_loop.context()) {}

    void accept();
    void make_room();

    EventLoop* loop;
    ServerLimits limits;
    asio::ip::tcp::acceptor acceptor;
    std::string token;
    bool admits_own_user = false;
    Handler handler;
    std::function<void(Status)> on_refusal = [](Status /*status*/) {};
    std::function<HttpResponse(const ProtocolError&)> wording = &HttpResponse::of;
    std::size_t room = 0;  ///< For connections.

    std::list<Connection*> connections;  ///< From the one that has been quiet for longest.
    std::size_t bytes_held = 0;
};

namespace {

class Connection final : public Stream<true>, public Reply {
public:
    Connection(Socket opened, std::shared_ptr<HttpServer::Listener> listener)
        : Stream(std::move(opened)),
          listener_(std::move(listener)),
          place_(listener_->connections.insert(listener_->connections.end(), this)) {}
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection() override {
        hold(0);
        listener_->connections.erase(place_);
    }

    void start() {
        ErrorCode ignored;
        std::ignore = socket.set_option(asio::ip::tcp::no_delay(true), ignored);
        watch();
        await_request();
    }

    [[nodiscard]] bool is_busy() const {
        return stage_ > Stage::reading && stage_ < Stage::leaving;
    }
    [[nodiscard]] bool is_open() const { return socket.is_open(); }

    /// Whether a request of its has been let in.
    [[nodiscard]] bool is_known() const { return is_known_; }

    void send(HttpResponse response) override {
        on_leaving_ = nullptr;
        parser.reset();
        hold(response.payload.body.size());
        stage_ = Stage::writing;
        deadline = steady_seconds() + listener_->limits.patience +
                   static_cast<double>(held_) / (8 * slowest_bytes_per_second);
        compose(head_of(response.status, response.fields), std::move(response.payload),
                response.content_type);
        write_composed();
    }

    void begin_events(std::string_view fields) override {
        stage_ = Stage::streaming;
        // nginx would otherwise gather the events.
        unsent_ = fmt::format(
            "{}Content-Type: {}\r\nCache-Control: no-cache\r\nX-Accel-Buffering: no\r\n{}\r\n",
            head_of(Status::ok, fields), event_stream_type,
            takes_chunks_ ? "Transfer-Encoding: chunked\r\n" : "");
    }

    void write(std::string_view events) override {
        if (events.empty()) return;  // an empty chunk would end the stream
        if (takes_chunks_) fmt::format_to(std::back_inserter(unsent_), "{:x}\r\n", events.size());
        unsent_ += events;
        if (takes_chunks_) unsent_ += "\r\n";
        flush();
    }

    void end() override {
        on_leaving_ = resume_ = nullptr;
        if (takes_chunks_) unsent_ += "0\r\n\r\n";
        stage_ = Stage::writing;
        flush();
    }

    bool must_wait(std::function<void()> resume) override {
        if (unsent_.size() < most_unsent_events) return false;
        resume_ = std::move(resume);
        return true;
    }

    /// The read that would bring the next request starts now, and fails if the client hangs up.
    void on_leaving(std::function<void()> listener) override {
        on_leaving_ = std::move(listener);
        if (buffer.size() > 0) return;
        expect_message();
        read();
    }

private:
    enum class Stage : std::uint8_t { idle, reading, handling, streaming, writing, leaving };

    void await_request() {
        stage_ = Stage::idle;
        deadline = steady_seconds() + longest_idle_seconds;
        expect_message();
        if (buffer.size() == 0) {
            read();
        } else {
            listener_->loop->post([self = own()] { self->on_read(); });
        }
    }

    void on_read() override {
        if (stage_ == Stage::leaving) {
            buffer.clear();
            read();
        }
        if (stage_ != Stage::idle && stage_ != Stage::reading) return;
        const double now = steady_seconds();
        if (std::exchange(stage_, Stage::reading) == Stage::idle) started_at_ = now;
        listener_->connections.splice(listener_->connections.end(), listener_->connections, place_);
        try {
            take_in();
        } catch (const ProtocolError& error) {
            refuse(error);
            return;
        }
        if (parser->is_done()) {
            hand_over(now);
            return;
        }
        // It must neither stop nor crawl.
        deadline =
            listener_->limits.patience +
            std::min(now, started_at_ + static_cast<double>(held_) / slowest_bytes_per_second);
        read();
    }

    void take_in() {
        const auto parse_or_reject = [&] {
            if (const ErrorCode error = parse()) {
                throw ProtocolError("this is not HTTP: " + error.message());
            }
        };
        if (!parser->is_header_done()) {
            parse_or_reject();
            if (!parser->is_header_done()) return;
            check_token();
            is_known_ = true;
            check_size();
            invite_body();
        }
        parse_or_reject();
        hold(message().body().size() + buffer.size());
        check_size();
    }

    void check_token() {
        constexpr std::string_view scheme = "Bearer ";
        if (listener_->token.empty()) return;
        const std::string_view given = field("Authorization");
        if (given.empty() && listener_->admits_own_user) {
            is_own_users_ = is_own_users_ || user_of_peer(socket.native_handle()) == geteuid();
            if (is_own_users_) return;
        }
        if (given.size() < scheme.size() ||
            !boost::beast::iequals({given.data(), scheme.size()}, {scheme.data(), scheme.size()}) ||
            !is_same_secret(given.substr(scheme.size()), listener_->token)) {
            throw ProtocolError("send the service's token, as in \"Authorization: Bearer TOKEN\"",
                                Status::unauthorised);
        }
    }

    void check_size() const {
        const ServerLimits& limits = listener_->limits;
        if (body_bytes() > limits.largest_body) {
            throw ProtocolError(fmt::format("the body has over {} bytes", limits.largest_body),
                                Status::too_large);
        }
        const std::size_t others = listener_->bytes_held - held_;
        if (body_bytes() > 0 &&
            others > (body_bytes() > small_body ? limits.memory / 2 : limits.memory)) {
            throw ProtocolError("the server is full; try again later", Status::unavailable);
        }
    }

    /// curl waits for this before a large body. So few bytes always fit the socket's buffer.
    void invite_body() {
        constexpr std::string_view invitation = "HTTP/1.1 100 Continue\r\n\r\n";
        if (parser->is_done() || field("Expect").empty()) return;
        std::ignore = ::send(socket.native_handle(), invitation.data(), invitation.size(),
                             MSG_DONTWAIT | MSG_NOSIGNAL);
    }

    void hand_over(double now) {
        HttpRequest request{std::string(message().method_string()), std::string(message().target()),
                            take_payload(), std::string(field("Content-Encoding")), now};
        for (char& letter : request.encoding) {
            letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
        }
        // A client of HTTP/1.0 would have to be told that the connection stays.
        takes_chunks_ = message().version() >= 11;
        stays_open_ = parser->keep_alive() && takes_chunks_ && request.method != "HEAD";
        stage_ = Stage::handling;
        deadline = no_deadline;
        listener_->handler(std::move(request), own());
    }

    void refuse(const ProtocolError& error) {
        listener_->on_refusal(error.status());
        stays_open_ = false;
        send(listener_->wording(error));
    }

    [[nodiscard]] std::string head_of(Status status, std::string_view fields) const {
        const auto code = static_cast<unsigned>(status);
        return fmt::format("HTTP/1.1 {} {}\r\n{}{}{}", code,
                           std::string(http::obsolete_reason(http::int_to_status(code))),
                           stays_open_ ? "" : "Connection: close\r\n",
                           status == Status::unauthorised ? "WWW-Authenticate: Bearer\r\n" : "",
                           fields);
    }

    /// Events that come during a write go out together in the next.
    void flush() {
        if (std::exchange(is_flushing_, true)) return;
        hold(unsent_.size());
        deadline = steady_seconds() + longest_idle_seconds;
        compose_raw(unsent_);
        write_composed();
    }

    void on_written() override {
        is_flushing_ = false;
        deadline = no_deadline;
        if (!unsent_.empty()) {
            flush();
        } else if (stage_ == Stage::writing) {
            on_answered();
        }
        if (resume_) std::exchange(resume_, nullptr)();
    }

    /// To hang up on a client that is still sending would destroy the answer on its way.
    void on_answered() {
        std::string().swap(body);
        std::string().swap(unsent_);
        hold(0);
        if (stays_open_) {
            await_request();
            return;
        }
        ErrorCode ignored;
        std::ignore = socket.shutdown(Socket::shutdown_send, ignored);
        stage_ = Stage::leaving;
        deadline = steady_seconds() + listener_->limits.patience;
        on_read();
    }

    void on_failure(const ErrorCode& /*error*/) override {
        close();
        resume_ = nullptr;
        if (on_leaving_) std::exchange(on_leaving_, nullptr)();
    }

    void on_deadline() override {
        if (stage_ != Stage::reading) {
            close();
            return;
        }
        refuse(ProtocolError("the request stalled", Status::too_slow));
    }

    void hold(std::size_t bytes) { listener_->bytes_held += bytes - std::exchange(held_, bytes); }

    std::shared_ptr<Connection> own() {
        return std::static_pointer_cast<Connection>(shared_from_this());
    }

    std::shared_ptr<HttpServer::Listener> listener_;
    std::list<Connection*>::iterator place_;
    Stage stage_ = Stage::idle;
    double started_at_ = 0;
    std::size_t held_ = 0;
    bool stays_open_ = true;
    std::string unsent_;  ///< Framed events.
    std::function<void()> resume_;
    std::function<void()> on_leaving_;
    bool is_flushing_ = false;
    bool takes_chunks_ = true;
    bool is_known_ = false;
    bool is_own_users_ = false;
};

}  // namespace

void HttpServer::Listener::accept() {
    acceptor.async_accept([self = shared_from_this()](const ErrorCode& error, Socket socket) {
        constexpr double pause = 0.01;
        if (!self->acceptor.is_open()) return;
        if (!error) std::make_shared<Connection>(std::move(socket), self)->start();
        if (!error && self->connections.size() <= self->room) {
            self->accept();
            return;
        }
        self->make_room();
        self->loop->after(pause, [self] { self->accept(); });
    });
}

void HttpServer::Listener::make_room() {
    std::size_t wanted = 1 + connections.size() / 64;
    // Strangers go first, so that they cannot crowd out those who have the token. The last to come
    // has had no time to show it.
    for (const bool is_known : {false, true}) {
        for (Connection* connection : connections) {
            if (wanted == 0 || connection == connections.back()) break;
            if (connection->is_known() != is_known || !connection->is_open() ||
                (is_known && connection->is_busy())) {
                continue;
            }
            connection->close();
            --wanted;
        }
    }
}

std::size_t raise_open_file_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit raised{limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

bool is_loopback(const std::string& host) {
    asio::io_context context;
    return std::ranges::all_of(resolve(context, host, 0), [](const auto& entry) {
        return entry.endpoint().address().is_loopback();
    });
}

std::string numeric_host(const std::string& host) try {
    asio::io_context context;
    return likeliest(resolve(context, host, 0)).address().to_string();
} catch (const std::runtime_error&) {
    return host;
}

HttpServer::HttpServer(EventLoop& loop, const Address& address, ServerLimits limits,
                       Handler handler)
    : listener_(std::make_shared<Listener>(loop, limits)) {
    const std::size_t descriptors = raise_open_file_limit();
    listener_->room =
        std::min(most_connections, descriptors - std::min(spare_descriptors, descriptors / 2));
    listener_->token = address.token;
    listener_->admits_own_user = address.admits_own_user;
    listener_->handler = std::move(handler);
    try {
        listener_->acceptor = {loop.context(),
                               likeliest(resolve(loop.context(), address.host, address.port))};
    } catch (const boost::system::system_error& error) {
        throw std::runtime_error(error.code().message());
    }
    listener_->accept();
}

HttpServer::~HttpServer() {
    ErrorCode ignored;
    std::ignore = listener_->acceptor.close(ignored);
}

int HttpServer::port() const {
    return listener_->acceptor.local_endpoint().port();
}

std::size_t HttpServer::known_connections() const {
    return static_cast<std::size_t>(
        std::ranges::count_if(listener_->connections, &Connection::is_known));
}

std::size_t HttpServer::busy_connections() const {
    return static_cast<std::size_t>(
        std::ranges::count_if(listener_->connections, &Connection::is_busy));
}

void HttpServer::on_refusal(std::function<void(Status)> listener) {
    listener_->on_refusal = std::move(listener);
}

void HttpServer::word_refusals_with(std::function<HttpResponse(const ProtocolError&)> wording) {
    listener_->wording = std::move(wording);
}

}  // namespace berth::wire
