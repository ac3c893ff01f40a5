#include "workloads/client/peers.hpp"

#include <map>

#include <fmt/format.h>

#include "workloads/client/errors.hpp"

namespace berth::workloads {
namespace {

constexpr std::size_t longest_greeting = 1024;

std::string greeting_of(std::size_t rank) {
    return fmt::format("berth rank {} of {}", rank,
                       environment_value("TORCHELASTIC_RUN_ID").value_or(""));
}

}  // namespace

Peers::Peers(Job job) : job_(std::move(job)) {
    if (job_.size == 1) return;
    if (job_.rank == 0) {
        admit_the_others();
    } else {
        links_.emplace_back(Socket::connect(job_.master_address, job_.master_port))
            .send(greeting_of(job_.rank));
    }
    barrier();
}

void Peers::admit_the_others() {
    const Socket listener = Socket::listen(job_.master_address, job_.master_port);
    std::map<std::string, std::size_t> awaited;
    for (std::size_t rank = 1; rank < job_.size; ++rank) awaited[greeting_of(rank)] = rank;
    links_.resize(awaited.size());
    while (!awaited.empty()) {
        Socket caller = listener.accept();
        try {
            if (auto known = awaited.extract(caller.receive(longest_greeting))) {
                links_[known.mapped() - 1] = std::move(caller);
            }
        } catch (const PeerLost&) {
            continue;  // a port scanner, say
        }
    }
}

std::vector<std::string> Peers::all_gather(const std::string& own) const {
    std::vector<std::string> all;
    if (job_.rank > 0) {
        links_.front().send(own);
        while (all.size() < job_.size) all.push_back(links_.front().receive());
        return all;
    }
    all.push_back(own);
    for (const Socket& link : links_) all.push_back(link.receive());
    for (const Socket& link : links_) {
        for (const std::string& message : all) link.send(message);
    }
    return all;
}

std::vector<double> Peers::all_gather(double own) const {
    std::vector<double> all;
    for (const std::string& text : all_gather(fmt::to_string(own))) all.push_back(std::stod(text));
    return all;
}

std::string Peers::from_first(const std::string& own) const {
    if (job_.rank > 0) return links_.front().receive();
    for (const Socket& link : links_) link.send(own);
    return own;
}

std::optional<std::size_t> Peers::departed() const {
    for (std::size_t i = 0; i < links_.size(); ++i) {
        if (links_[i].has_hung_up()) return job_.rank == 0 ? i + 1 : 0;
    }
    return std::nullopt;
}

void Peers::barrier() const {
    std::ignore = all_gather(std::string());
}

}  // namespace berth::workloads
