#pragma once

#include "runtime/engine/controller.hpp"
#include "runtime/engine/serving/service_spec.hpp"

namespace berth::runtime {

/// The jobs of a service's file that wait for it, and call it.
class ServiceUsers {
public:
    /// The table must outlive this object. Throws InputError if the service waits for one of them.
    ServiceUsers(const JobTable& jobs, const ServiceSpec& spec);

    [[nodiscard]] bool is_empty() const { return users_.empty(); }

    /// Moves the service off loopback if a job may run on another node. Throws InputError if the
    /// file insists on loopback.
    void make_reachable(ServiceSpec& spec, const Cluster& cluster) const;

    /// Quick while one is left, so that it can be asked in every step.
    [[nodiscard]] bool have_ended();

    [[nodiscard]] std::vector<JobId> unfinished() const;
    [[nodiscard]] bool have_succeeded() const;

private:
    const JobTable* jobs_;
    std::vector<JobId> users_;
    std::size_t looked_at_ = 0;  ///< The user that was last seen to be unfinished.
};

/// What lets those jobs find the service at `address`, as in "node1:8000".
[[nodiscard]] OpenService opening_at(const std::string& address, Protocol protocol);

}  // namespace berth::runtime
