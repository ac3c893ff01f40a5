# A project of your own, on an installed berth:  cmake -B made -DCMAKE_PREFIX_PATH=BERTHS_PREFIX
cmake_minimum_required(VERSION 3.22)
project(my_job LANGUAGES CXX)

find_package(berth 0.1 REQUIRED)

add_executable(my_job my_job.cpp)
target_link_libraries(my_job PRIVATE berth::step_client berth::policies)
