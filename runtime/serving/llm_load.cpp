#include "runtime/serving/llm_load.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "runtime/serving/fetch.hpp"
#include "wire/http/client.hpp"
#include "wire/openai/events.hpp"

namespace berth::runtime {
namespace {

/// For each piece of an answer. OpenAI's own client waits as long.
constexpr Seconds patience_for_a_piece = 600;

// Making a long prompt holds up the timing of other answers, so this much is made before the start.
constexpr std::size_t most_calls_ahead = 2000;
constexpr std::size_t most_bytes_ahead = std::size_t{64} << 20U;

/// What has come of one request so far.
struct WatchedAnswer {
    Time due = 0;
    wire::EventSplitter events;
    std::optional<Time> first_token;
    Time last_token = 0;
    std::int64_t token_events = 0;
    std::optional<wire::Usage> usage;
    bool is_complete = false;  ///< `transformers serve` gives a reason to finish, and no [DONE].
    std::string error_event;

    /// Empty if the answer is a good one.
    [[nodiscard]] std::string fault(const wire::HttpResponse& response) const {
        if (!error_event.empty()) return "the stream ended with " + error_event;
        if (response.status != wire::Status::ok) return wire::openai_problem(response);
        const bool is_whole = is_complete || !response.payload.body.empty();
        return is_whole ? "" : "the stream ended before its answer did";
    }
};

class LlmLoadGenerator {
public:
    LlmLoadGenerator(const wire::Address& address, const LlmLoadPlan& plan, std::size_t most_open)
        : address_(&address), plan_(&plan), most_open_(most_open) {}

    LlmLoadOutcome run() && {
        prctl(PR_SET_TIMERSLACK, 1);  // a late timer would count as latency
        make_calls(most_calls_ahead);
        start_ = wire::steady_seconds();
        loop_.post([this] { send_what_is_due(); });
        loop_.run();
        outcome_.seconds = elapsed();
        return std::move(outcome_);
    }

private:
    struct Caller {
        Caller(wire::EventLoop& loop, const wire::Address& address)
            : client(loop, address, patience_for_a_piece, largest_reply) {}

        wire::HttpClient client;
        WatchedAnswer answer;
    };

    [[nodiscard]] Seconds elapsed() const { return wire::steady_seconds() - start_; }
    [[nodiscard]] std::size_t open() const { return callers_.size() - idle_.size(); }

    void make_calls(std::size_t most) {
        for (std::size_t bytes = 0; ahead_.size() < most && bytes < most_bytes_ahead;) {
            std::optional<LlmCall> call = plan_->next();
            if (!call) return;
            bytes += call->body.size();
            ahead_.push_back(std::move(*call));
        }
    }

    void send_what_is_due() {
        if (plan_->closed_loop && elapsed() >= plan_->closed_loop->duration) ahead_.clear();
        while (!ahead_.empty() && open() < most_open_) {
            const Time due = plan_->closed_loop ? elapsed() : ahead_.front().time;
            if (due > elapsed()) {
                wake_at(due);
                return;
            }
            send(std::move(ahead_.front()), due);
            ahead_.pop_front();
            make_calls(1);
        }
        if (ahead_.empty() && open() == 0) loop_.stop();
    }

    void wake_at(Time time) {
        if (std::exchange(is_timer_set_, true)) return;
        loop_.after(time - elapsed(), [this] {
            is_timer_set_ = false;
            send_what_is_due();
        });
    }

    void send(LlmCall call, Time due) {
        if (idle_.empty()) idle_.push_back(&callers_.emplace_back(loop_, *address_));
        Caller* const caller = idle_.back();
        idle_.pop_back();
        ++outcome_.sent;
        caller->answer = {.due = due};
        caller->client.post(
            call.route, {std::move(call.body)},
            [this, caller](const wire::HttpResponse& response) {
                count(caller->answer, response);
                idle_.push_back(caller);
                send_what_is_due();
            },
            [this, caller](std::string_view piece) { watch(caller->answer, piece); });
    }

    void watch(WatchedAnswer& answer, std::string_view piece) {
        using Kind = wire::StreamEvent::Kind;
        const Time now = elapsed();
        answer.events.add(piece);
        while (const auto text = answer.events.next()) {
            const wire::StreamEvent event = wire::read_event(*text);
            if (event.has_token) count_token(answer, now);
            if (event.usage) answer.usage = event.usage;
            if (event.kind == Kind::error) answer.error_event = trim(*text);
            answer.is_complete |= event.has_finish_reason || event.kind == Kind::done;
        }
    }

    void count_token(WatchedAnswer& answer, Time now) {
        if (answer.first_token) {
            outcome_.between_tokens.add(now - answer.last_token);
        } else {
            answer.first_token = now;
            outcome_.most_streams = std::max(outcome_.most_streams, ++streams_);
        }
        answer.last_token = now;
        ++answer.token_events;
    }

    void count(const WatchedAnswer& answer, const wire::HttpResponse& response) {
        streams_ -= answer.first_token ? 1 : 0;
        if (response.status == wire::Status::too_many ||
            response.status == wire::Status::unavailable) {
            ++outcome_.refused;
            outcome_.refusals.add(elapsed() - answer.due);
        } else if (const std::string fault = answer.fault(response); fault.empty()) {
            count_answer(answer, wire::JsonSpan::if_valid(response.payload.body));
        } else if (outcome_.failed++ == 0) {
            outcome_.first_failure = on_one_line(fault);
        }
    }

    void count_answer(const WatchedAnswer& answer, wire::JsonSpan body) {
        const Time now = elapsed();
        const Seconds wait = answer.first_token.value_or(now) - answer.due;
        outcome_.to_first_token.add(wait);
        outcome_.to_answer.add(now - answer.due);
        outcome_.on_time += wait <= plan_->first_token_target ? 1 : 0;

        const wire::Usage usage =
            (answer.usage ? answer.usage : wire::read_usage(body["usage"]))
                .value_or(wire::Usage{.completion_tokens = answer.token_events});
        outcome_.prompt_tokens += usage.prompt_tokens;
        outcome_.completion_tokens += usage.completion_tokens;
        if (usage.cached_tokens) {
            outcome_.cached_tokens = outcome_.cached_tokens.value_or(0) + *usage.cached_tokens;
        }
    }

    const wire::Address* address_;
    const LlmLoadPlan* plan_;
    std::size_t most_open_;
    wire::EventLoop loop_;
    std::deque<Caller> callers_;
    std::vector<Caller*> idle_;
    std::deque<LlmCall> ahead_;
    bool is_timer_set_ = false;
    std::int64_t streams_ = 0;
    Seconds start_ = 0;
    LlmLoadOutcome outcome_;
};

}  // namespace

LlmLoadOutcome generate_llm_load(const wire::Address& address, const LlmLoadPlan& plan) {
    constexpr std::size_t other_files = 32;
    constexpr std::size_t most_connections = 16'384;
    const std::size_t files = std::max(wire::raise_open_file_limit(), 2 * other_files);
    const std::size_t wanted = plan.closed_loop ? plan.closed_loop->clients : most_connections;
    return LlmLoadGenerator(address, plan, std::min(wanted, files - other_files)).run();
}

}  // namespace berth::runtime
