#include <cstdio>
#include <exception>

#include "runtime/jobs/relay.hpp"

int main(int argc, char** argv) {
    constexpr int as_ssh_fails = 255;
    try {
        return berth::relay::run({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s: %s\n", berth::relay::program, error.what());
        return as_ssh_fails;
    }
}
