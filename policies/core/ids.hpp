// Distinct id types, so that a slot's number is never taken for a job's.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

namespace berth {

enum class JobId : std::uint32_t {};
enum class NodeId : std::uint32_t {};
enum class SlotId : std::uint32_t {};
enum class WorkerId : std::uint32_t {};
enum class ClassId : std::uint32_t {};
enum class PoolId : std::uint32_t {};
enum class KindId : std::uint32_t {};
enum class DeviceId : std::uint32_t {};  ///< A kind of device.
enum class MeterId : std::uint32_t {};
enum class LegId : std::uint32_t {};

template <typename Id>
[[nodiscard]] constexpr std::size_t index_of(Id id) {
    return static_cast<std::size_t>(id);
}

template <typename Id>
[[nodiscard]] constexpr Id id_at(std::size_t index) {
    return static_cast<Id>(index);
}

/// The ids from `first` up to, but not including, `last`.
template <typename Id>
struct IdRange {
    struct Iterator {
        std::size_t index;

        Id operator*() const { return id_at<Id>(index); }
        void operator++() { ++index; }
        bool operator==(const Iterator&) const = default;
    };

    std::size_t first = 0;
    std::size_t last = 0;

    [[nodiscard]] static IdRange only(Id id) { return {index_of(id), index_of(id) + 1}; }
    [[nodiscard]] Iterator begin() const { return {first}; }
    [[nodiscard]] Iterator end() const { return {last}; }
    [[nodiscard]] std::size_t size() const { return last - first; }
};

/// A vector that is indexed by one kind of id.
template <typename Id, typename T, typename Items = std::vector<T>>
class IdVector {
public:
    IdVector() = default;
    explicit IdVector(std::size_t count, const T& value = {}) : items_(count, value) {}
    explicit IdVector(Items items) : items_(std::move(items)) {}

    /// Allocates once for many additions. The room at least doubles, so many calls stay linear.
    void make_room_for(std::size_t more) {
        if (size() + more > items_.capacity()) items_.reserve(std::max(size() + more, 2 * size()));
    }

    Id add(T item) {
        items_.push_back(std::move(item));
        return id_at<Id>(items_.size() - 1);
    }

    decltype(auto) operator[](Id id) {
        assert(has(id));
        return items_[index_of(id)];
    }
    decltype(auto) operator[](Id id) const {
        assert(has(id));
        return items_[index_of(id)];
    }

    [[nodiscard]] bool has(Id id) const { return index_of(id) < items_.size(); }
    [[nodiscard]] IdRange<Id> ids() const { return {0, items_.size()}; }
    [[nodiscard]] std::size_t size() const { return items_.size(); }
    [[nodiscard]] bool empty() const { return items_.empty(); }
    [[nodiscard]] auto begin() { return items_.begin(); }
    [[nodiscard]] auto end() { return items_.end(); }
    [[nodiscard]] auto begin() const { return items_.begin(); }
    [[nodiscard]] auto end() const { return items_.end(); }

    [[nodiscard]] Items release() && { return std::move(items_); }

private:
    Items items_;
};

/// For many large items: it grows without a second copy, and can be freed item by item.
template <typename Id, typename T>
using IdDeque = IdVector<Id, T, std::deque<T>>;

}  // namespace berth
