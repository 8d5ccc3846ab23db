cmake_minimum_required(VERSION 3.23)
project(classify_image LANGUAGES CXX)

if(NOT TARGET systola::systola)
  find_package(systola REQUIRED)
endif()
add_executable(classify_image main.cpp)
target_link_libraries(classify_image PRIVATE systola::systola)
