cmake_minimum_required(VERSION 3.23)
project(custom_kernel LANGUAGES CXX)

if(NOT TARGET systola::systola)
  find_package(systola REQUIRED)
endif()
add_executable(custom_kernel main.cpp)
target_link_libraries(custom_kernel PRIVATE systola::systola)
