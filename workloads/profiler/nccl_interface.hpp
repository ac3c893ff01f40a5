// The binary interface of NCCL's profiler plugins, which nccl.h does not give: version 5 (NCCL 2.28
// and later) and version 4 (2.27). Only what berth reads has a name.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace berth::workloads::nccl {

inline constexpr std::uint64_t collective_event = 2;
inline constexpr std::uint64_t transfer_event = 4;
inline constexpr std::uint64_t channel_event = 64;
inline constexpr int channel_stopped = 22;

struct CollectiveDetails {
    std::uint64_t sequence;
    const char* function;
    std::array<void*, 2> buffers;
    std::size_t count;
    int root;
    const char* datatype;
    std::uint8_t channels;
};

/// A send or a receive.
struct TransferDetails {
    const char* function;
    void* buffer;
    const char* datatype;
    std::size_t count;
    int peer;
    std::uint8_t channels;
};

/// One of the thread blocks that carry out an operation, which is its event's parent.
struct ChannelDetails {
    std::uint8_t number;
    std::uint64_t start;  ///< In nanoseconds, by the GPU's clock.
};

/// The versions differ in the width of `type`.
template <typename Type>
struct Event {
    Type type;
    void* parent;
    int rank;
    union {
        CollectiveDetails collective;
        TransferDetails transfer;
        ChannelDetails channel;
    };
};
using EventV4 = Event<std::uint8_t>;
using EventV5 = Event<std::uint64_t>;

static_assert(offsetof(EventV4, collective.count) == 56 &&
              offsetof(EventV5, collective.channels) == 80);
static_assert(offsetof(EventV5, transfer.channels) == 60 && offsetof(EventV5, channel.start) == 32);

/// Every function returns 0 for success.
template <typename Init, typename AnyEvent>
struct Profiler {
    const char* name;
    Init* init;
    int (*start_event)(void* context, void** handle, const AnyEvent* event);
    int (*stop_event)(void* handle);
    int (*record_state)(void* handle, int state, const std::uint64_t* arguments);
    int (*finalise)(void* context);
};

using ProfilerV4 = Profiler<int(void** context, int* mask, const char* name, std::uint64_t id,
                                int nodes, int ranks, int rank, void* logger),
                            EventV4>;
using ProfilerV5 = Profiler<int(void** context, std::uint64_t id, int* mask, const char* name,
                                int nodes, int ranks, int rank, void* logger),
                            EventV5>;

}  // namespace berth::workloads::nccl
