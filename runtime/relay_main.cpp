#include <cstdio>
#include <exception>

#include "runtime/jobs/relay.hpp"

int main(int argc, char** argv) {
    constexpr int as_ssh_fails = 255;
    try {
        return berth::runtime::relay::run({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s: %s\n", berth::runtime::relay::program, error.what());
        return as_ssh_fails;
    }
}
