#include "runtime/llm/engine_link.hpp"

#include <algorithm>

#include "wire/openai/request.hpp"

namespace berth::runtime {
namespace {

/// Engines hang up after 5 s, and llama.cpp keeps a thread for each connection until then.
constexpr Seconds longest_idleness = 3;

constexpr Seconds time_between_growths = 1;
constexpr int suspicious_errors = 8;

}  // namespace

EngineLink::EngineLink(wire::EventLoop& loop, const ServiceSetting& setting, Endpoint endpoint,
                       EngineFacts facts)
    : loop_(&loop), setting_(&setting), endpoint_(std::move(endpoint)), facts_(std::move(facts)) {}

std::string_view EngineLink::model_for(const std::string& asked) const {
    const bool is_its_own =
        !setting_->models.contains(asked) && std::ranges::count(facts_.listed, asked) > 0;
    return is_its_own ? asked : facts_.model;
}

EngineLink::Connection EngineLink::take_connection() {
    if (idle_.empty()) {
        return std::make_unique<wire::HttpClient>(*loop_, endpoint_.address, setting_->timeout,
                                                  setting_->limits.memory / 2);
    }
    Connection connection = std::move(idle_.back().second);
    idle_.pop_back();
    return connection;
}

void EngineLink::give_back(Connection connection, Time now) {
    idle_.emplace_back(now, std::move(connection));
}

std::size_t EngineLink::limit() const {
    return is_retiring || check_ || loss_ ? 0 : std::min(room_, endpoint_.most_open);
}

void EngineLink::note_answer(std::string_view route) {
    proven_route_ = route;
    errors_in_a_row_ = 0;
}

void EngineLink::note_fullness(Time now) {
    room_ = open;
    room_grows_at_ = now + time_between_growths;
}

void EngineLink::note_broken_connection() {
    constexpr Seconds longest_check = 60;
    if (check_) return;
    check_ = std::make_unique<wire::HttpClient>(*loop_, endpoint_.address,
                                                std::min(setting_->timeout, longest_check),
                                                setting_->limits.largest_body);
    check_->get(wire::models_route, std::bind_front(&EngineLink::on_check, this));
}

void EngineLink::note_server_error(std::string_view route) {
    if (++errors_in_a_row_ < suspicious_errors || check_) return;
    if (!proven_route_.empty()) route = proven_route_;
    check_ = take_connection();
    check_->post(route, {least_request(route, facts_.model)},
                 std::bind_front(&EngineLink::on_check, this));
}

/// A replica that refuses the question is alive, and 501 says that it has no such route.
void EngineLink::on_check(const wire::HttpResponse& response) {
    if (response.status == wire::Status::none || response.status == wire::Status::failed) {
        loss_ = "it has stopped answering (" + wire::openai_problem(response) + ")";
    }
    errors_in_a_row_ = 0;
    check_.reset();
}

void EngineLink::tick(Time now) {
    while (!idle_.empty() && idle_.front().first < now - longest_idleness) idle_.pop_front();
    if (now < room_grows_at_) return;
    // Room that is not being used is not known to be there.
    if (open >= room_) room_ += 1 + room_ / 4;
    room_grows_at_ = now + time_between_growths;
}

}  // namespace berth::runtime
