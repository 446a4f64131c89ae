cmake_minimum_required(VERSION 3.24)
set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "The GPUs to compile for")
project(video_modes CUDA)

add_executable(video_modes video_modes.cu)

set(PROFILE "" CACHE FILEPATH "What `sassfix tune --save` wrote; empty for an ordinary build")
if(PROFILE)
  find_package(sassfix REQUIRED)
  sassfix_optimize(video_modes PROFILE "${PROFILE}" STRICT)
endif()
