#include "runtime/llm/engine_link.hpp"

#include <algorithm>

#include "wire/openai/request.hpp"

namespace berth::runtime {
namespace {

/// Engines hang up after 5 s, and llama.cpp keeps a thread for each connection until then.
constexpr Seconds longest_idleness = 3;

constexpr double room_for_each_answer = 0.25;
constexpr Seconds memory_of_fullness = 10;
constexpr Seconds rest = 0.5;
constexpr Seconds suspicious_silence = 10;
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
    if (is_retiring || is_resting_ || check_ || loss_) return 0;
    const std::size_t most =
        std::min(endpoint_.most_open, room_ == never ? SIZE_MAX : static_cast<std::size_t>(room_));
    return most == SIZE_MAX ? most : most - std::min(most, held_up);
}

void EngineLink::note_answer(std::string_view route, Seconds duration) {
    longest_answer_ = std::max(longest_answer_, duration);
    room_ += room_for_each_answer;
    proven_route_ = route;
    errors_in_a_row_ = 0;
}

void EngineLink::note_fullness(Time now) {
    if (open == 0) {
        rests_until_ = now + rest;
        is_resting_ = true;
    } else {
        room_ = static_cast<double>(open);
        full_at_ = now;
    }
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
    is_resting_ = now < rests_until_;
    if (static_cast<double>(open + 1) > room_) full_at_ = now;
    if (now > full_at_ + memory_of_fullness) room_ = never;
    if (open == 0) heard_at_ = now;
    if (now > heard_at_ + suspicious_silence && longest_answer_ > 0 && !ping_) ping();
}

/// Engines list their models however busy they are. A simpler server may do one thing at a time, so
/// it is given far longer than any of its answers has taken.
void EngineLink::ping() {
    constexpr Seconds least_patience = 20;
    constexpr double answers_of_patience = 5;
    ping_ = std::make_unique<wire::HttpClient>(
        *loop_, endpoint_.address, std::max(least_patience, answers_of_patience * longest_answer_),
        setting_->limits.largest_body);
    ping_->get(wire::models_route,
               [this, silent_since = heard_at_](const wire::HttpResponse& response) {
                   if (response.status == wire::Status::none && heard_at_ == silent_since) {
                       loss_ = "it has fallen silent (" + wire::openai_problem(response) + ")";
                   }
                   heard_at_ = wire::steady_seconds();
                   ping_.reset();
               });
}

}  // namespace berth::runtime
