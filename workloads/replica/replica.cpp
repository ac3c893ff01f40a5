#include "workloads/replica/replica.hpp"

#include <mutex>

#include <fmt/format.h>

#include "wire/http/routes.hpp"
#include "wire/http/server.hpp"
#include "workloads/client/errors.hpp"
#include "workloads/programs/options.hpp"

namespace berth::workloads {
namespace {

/// The front end has limits of its own, and may merge many requests.
constexpr std::size_t largest_call = std::size_t{4} << 30U;

class Replicas final : public wire::ModelServer {
public:
    Replicas(wire::EventLoop& loop, std::vector<std::unique_ptr<Model>> copies)
        : loop_(&loop),
          is_alone_(copies.size() == 1),
          metadata_(copies.front()->describe()),
          idle_(std::move(copies)) {
        metadata_.name = environment_value("BERTH_MODEL_NAME").value_or("model");
    }

private:
    [[nodiscard]] const wire::Metadata& metadata() const override { return metadata_; }
    [[nodiscard]] bool is_ready(std::string_view /*version*/) const override { return true; }

    void infer(std::string_view /*version*/, wire::HttpRequest request,
               const wire::Respond& respond) override {
        if (is_alone_) {
            respond(answer(request.payload));
            return;
        }
        const auto response = std::make_shared<wire::HttpResponse>();
        loop_->offload(
            [this, response, payload = std::move(request.payload)] { *response = answer(payload); },
            [response, respond] { respond(std::move(*response)); });
    }

    /// There are as many copies as threads that call this.
    wire::HttpResponse answer(const wire::Payload& payload) try {
        wire::InferRequest request = wire::read_request(payload, largest_call);
        metadata_.signature.fit(request);
        const auto give_back = [this](Model* model) {
            const std::scoped_lock lock(mutex_);
            idle_.emplace_back(model);
        };
        const std::unique_ptr<Model, decltype(give_back)> model(borrow(), give_back);
        return {wire::Status::ok,
                write_response(metadata_.name, "", request, {model->run(request.inputs)})};
    } catch (const wire::ProtocolError& error) {
        return wire::HttpResponse::of(error);
    } catch (const std::exception& error) {
        return wire::HttpResponse::of(wire::ProtocolError(error.what(), wire::Status::failed));
    }

    Model* borrow() {
        const std::scoped_lock lock(mutex_);
        Model* const model = idle_.back().release();
        idle_.pop_back();
        return model;
    }

    wire::EventLoop* loop_;
    bool is_alone_;
    wire::Metadata metadata_;
    std::mutex mutex_;
    std::vector<std::unique_ptr<Model>> idle_;
};

void stop_when_done(wire::EventLoop& loop, const wire::HttpServer& server) {
    constexpr double pause = 0.05;
    if (is_asked_to_stop() && server.known_connections() == 0) loop.stop();
    loop.after(pause, [&] { stop_when_done(loop, server); });
}

}  // namespace

int serve_model(const Arguments& arguments, const LoadModel& load) {
    constexpr std::size_t most_copies = 64;
    constexpr std::size_t highest_port = 65'535;
    const Options options(
        {{"model", nullptr, "the model's file"},
         {"host", "127.0.0.1", "the address to listen on"},
         {"port", nullptr, "and the port"},
         {"copies", "1", "of the model, which make their calls at the same time"}},
        arguments);
    const wire::Address address{options.text("host"),
                                static_cast<int>(options.count("port", 1, highest_port)),
                                environment_value("BERTH_REPLICA_TOKEN").value_or("")};
    if (address.token.empty()) {
        throw BadInput("a replica is started by berth serve, which gives it a token");
    }
    catch_stop_signal();

    std::vector<std::unique_ptr<Model>> copies(options.count("copies", 1, most_copies));
    for (auto& copy : copies) copy = load(options.text("model"), copies.size());
    wire::EventLoop loop(copies.size());
    Replicas replicas(loop, std::move(copies));
    const wire::HttpServer server(loop, address, {.largest_body = largest_call, .memory = SIZE_MAX},
                                  std::bind_front(&Replicas::handle, &replicas));
    fmt::print("serving {} at {}\n", options.text("model"), address.text());
    stop_when_done(loop, server);
    loop.run();
    return 0;
}

}  // namespace berth::workloads
