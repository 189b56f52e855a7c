cmake_minimum_required(VERSION 3.16)
project(weather Fortran)

add_library(physics src/constants.f90 src/moisture.f90)
add_executable(weather app/main.f90)
target_link_libraries(weather physics)
