// What a service's front end is told, and what it tells.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "policies/serving/router.hpp"
#include "wire/http/server.hpp"
#include "wire/inference/signature.hpp"

namespace berth::runtime {

struct ServiceSetting {
    std::string name;
    std::vector<std::string> variants;
    wire::Address address{"127.0.0.1"};
    wire::ServerLimits limits;
    RoutingRules rules;
    std::size_t largest_batch = 64;
    Seconds timeout = 60;  ///< For a request to wait. A call may take half of it.
    Seconds start_timeout = 600;
    wire::Tensors sample;  ///< To profile with; none for made-up inputs.
};

/// One life of one replica job. It is never used again, so late news harms no later one.
enum class ConnectionId : std::uint64_t {};

struct Endpoint {
    ConnectionId connection{};
    std::size_t variant = 0;
    wire::Address address;
    std::string model_name;
    std::vector<std::size_t> sharings;  ///< The numbers of calls that it may be given at once.

    /// For each of those, if a job like it has been profiled; it is then only compared with that.
    std::vector<SharedLatencyModel> known;

    bool may_ignore_its_token = false;  ///< It is then tried without.
};

/// How the requests are to be dealt out.
struct Routing {
    bool is_open = false;
    std::vector<double> shares;
    std::vector<double> accuracies;
    bool may_lower_accuracy = true;  ///< For a request that its own variant would refuse.
    bool is_switching = false;       ///< Replicas are making room for others, so none is refused.
};

/// Who is answered by a replica without its token.
enum class Exposure : std::uint8_t { nobody, this_node, network };

/// It is ready for calls.
struct Profiled {
    ConnectionId connection{};
    wire::Metadata metadata;
    bool takes_binary = false;
    std::vector<SharedLatencyModel> models;  ///< For each sharing.
    Exposure exposure = Exposure::nobody;
};

/// The front end has hung up on it, and its calls have gone to others.
struct ConnectionLost {
    ConnectionId connection{};
    std::string cause;
};

/// It was told to retire, and has answered its last call.
struct ConnectionRetired {
    ConnectionId connection{};
};

struct Corrected {
    ConnectionId connection{};
    std::size_t sharing = 0;
    SharedLatencyModel model;
};

/// It was told to close, and has answered every request; or it has a fault.
struct FrontEndClosed {
    std::string fault;
};

using FrontEndEvent =
    std::variant<Profiled, ConnectionLost, ConnectionRetired, Corrected, FrontEndClosed>;
using NotifyEvent = std::function<void(FrontEndEvent)>;

}  // namespace berth::runtime
