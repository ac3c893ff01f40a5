#include "policies/cluster/cluster.hpp"

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>
namespace berth {
namespace {

std::set<std::string> words_of(std::string_view text) {
    std::set<std::string> words;
    std::string word;
    for (const char letter : text) {
        const auto byte = static_cast<unsigned char>(letter);
        if (std::isalnum(byte) != 0) {
            word += static_cast<char>(std::tolower(byte));
        } else {
            words.insert(std::exchange(word, {}));
        }
    }
    words.insert(word);
    words.erase("");
    return words;
}

bool is_of_kind(const Slot& slot, std::string_view device, std::uint64_t least_memory_bytes) {
    if (!slot.gpu) return names_device(device, "cpu");
    return slot.gpu->memory_bytes >= least_memory_bytes &&
           names_device(device, slot.gpu->name + " gpu");
}

}  // namespace

bool names_device(std::string_view model, std::string_view device_name) {
    const auto wanted = words_of(model);
    return !wanted.empty() && std::ranges::includes(words_of(device_name), wanted);
}

bool Cluster::has_gpus() const {
    return std::ranges::any_of(slots, [](const Slot& slot) { return slot.gpu.has_value(); });
}

std::size_t Cluster::clique_count() const {
    return slots.empty() ? 1 : std::ranges::max_element(slots, {}, &Slot::clique)->clique + 1;
}

Slot with_described_gpu(Slot slot, Gpu gpu) {
    if (names_device("AMD", gpu.name)) gpu.vendor = GpuVendor::amd;
    slot.clique = static_cast<std::size_t>(gpu.vendor);
    slot.gpu = std::move(gpu);
    return slot;
}

std::string Cluster::label(SlotId slot) const {
    return nodes[slots[slot].node].name + ":" + std::to_string(slots[slot].number);
}

std::vector<Slots> Cluster::by_node(const Slots& sorted) const {
    std::vector<Slots> groups;
    for (const SlotId slot : sorted) {
        if (groups.empty() || slots[groups.back().back()].node != slots[slot].node) {
            groups.emplace_back();
        }
        groups.back().push_back(slot);
    }
    return groups;
}

Pool Cluster::pool_of(std::string_view device, std::uint64_t least_memory_bytes) const {
    Pool pool;
    for (const Slot& slot : slots) pool.add(is_of_kind(slot, device, least_memory_bytes));
    return pool;
}

PoolId Cluster::find_or_add(const Pool& pool) {
    for (const PoolId id : pools.ids()) {
        if (std::ranges::equal(pools[id], pool)) return id;
    }
    return pools.add(pool);
}

}  // namespace berth
