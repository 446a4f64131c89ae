cmake_minimum_required(VERSION 3.18)
project(compile_and_rewrite CXX)
find_package(CUDAToolkit REQUIRED)
find_package(sassfix REQUIRED)

add_executable(compile_and_rewrite compile_and_rewrite.cpp)
target_link_libraries(compile_and_rewrite sassfix::sassfix CUDA::nvrtc CUDA::cuda_driver)
