// A front end's settings, what the service passes to it, and the events that it passes back.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "policies/serving/router.hpp"
#include "wire/http/server.hpp"
#include "wire/inference/signature.hpp"

namespace berth::runtime {

enum class Protocol : std::uint8_t { open_inference, openai };
constexpr auto names_of(Protocol /*tag*/) {
    return std::to_array<std::string_view>({"open-inference", "openai"});
}

/// A variant, or nothing for whichever one the service chooses.
using AskedVariant = std::optional<std::size_t>;

struct ServiceSetting {
    std::string name;
    Protocol protocol = Protocol::open_inference;
    std::vector<std::string> variants;
    wire::Address address{"127.0.0.1"};
    wire::ServerLimits limits;
    RoutingRules rules;
    std::size_t largest_batch = 64;
    Seconds timeout = 60;  ///< The longest life of a request. One call may take half of it.
    Seconds start_timeout = 600;

    /// For a language model: the names that a request may give as its model, and how long it may
    /// have to queue. There `timeout` is for a replica's silence, and the latency target, which may
    /// be `never`, for the first token.
    std::map<std::string, AskedVariant, std::less<>> models;
    Seconds longest_wait = 60;

    wire::InferRequest sample;  ///< To profile with; it has no inputs if they are to be made up.
};

/// Names one attempt of one replica job. No id is used twice, so a late event harms no later
/// attempt.
enum class ConnectionId : std::uint64_t {};

struct Endpoint {
    ConnectionId connection{};
    std::size_t variant = 0;
    wire::Address address;
    std::string model_name;
    std::vector<std::size_t>
        sharings;  ///< The numbers of calls that the replica may be given at once.

    /// A model for each sharing, if a like replica has been profiled. This one is then only
    /// compared with those models.
    std::vector<SharedLatencyModel> known;

    bool may_ignore_its_token = false;  ///< If so, the profiler also calls it without one.

    /// The rest is for a language model.
    std::size_t candidate = 0;  ///< The same for replicas that are alike.
    std::string device;
    std::size_t most_open = SIZE_MAX;
    bool must_be_timed = false;  ///< The planner has a choice, and knows nothing of this one.
};

/// How the requests are to be dealt out.
struct Routing {
    bool is_open = false;
    std::vector<double> shares;
    std::vector<double> accuracies;
    bool may_lower_accuracy = true;  ///< For a request that its own variant would refuse.
    bool is_switching = false;  ///< Replicas are making room for others, so no request is refused.
};

/// Who is answered by a replica without its token.
enum class Exposure : std::uint8_t { nobody, this_node, network };

/// The replica is ready for calls.
struct Profiled {
    ConnectionId connection{};
    wire::Metadata metadata;
    bool takes_binary = false;
    std::vector<SharedLatencyModel> models;  ///< One for each sharing.
    Exposure exposure = Exposure::nobody;
};

/// The front end has given up on the replica, and its calls have gone to others.
struct ConnectionLost {
    ConnectionId connection{};
    std::string cause;
};

/// A retiring replica has answered its last call.
struct ConnectionRetired {
    ConnectionId connection{};
};

/// A replica's live calls have given a newer latency model than its profile.
struct LatencyCorrected {
    ConnectionId connection{};
    std::size_t sharing = 0;
    SharedLatencyModel model;
};

/// What a language model's usual request now costs the replicas of one candidate, as a latency.
struct WorkEstimated {
    std::size_t candidate = 0;
    SharedLatencyModel model;
};

/// How far a batch has come, over all legs.
struct BatchProgressed {
    std::vector<std::size_t> left;  ///< For each variant, the requests that have no result yet.
    std::size_t unserved = 0;       ///< Those that ask for a model which the service lacks.
    std::size_t errors = 0;         ///< The results that are no answers.
    double bytes_left = 0;          ///< The size of the requests that are left.
};

/// The front end has answered every request after `close`, or has stopped on a fault.
struct FrontEndClosed {
    std::string fault;
};

using FrontEndEvent = std::variant<Profiled, ConnectionLost, ConnectionRetired, LatencyCorrected,
                                   WorkEstimated, BatchProgressed, FrontEndClosed>;
using NotifyEvent = std::function<void(FrontEndEvent)>;

}  // namespace berth::runtime
