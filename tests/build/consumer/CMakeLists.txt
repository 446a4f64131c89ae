cmake_minimum_required(VERSION 3.16)
project(consumer C)
find_package(sassfix 0.1 REQUIRED)

add_executable(with_shared consumer.c)
target_link_libraries(with_shared sassfix::sassfix)
add_executable(with_static consumer.c)
target_link_libraries(with_static sassfix::static)

# A library of GPU code that needs no CUDA toolkit to build.
add_library(kernels STATIC "${GPU_OBJECT}")
set_target_properties(kernels PROPERTIES LINKER_LANGUAGE C)
sassfix_optimize(kernels BLOCK 128 STRICT VERIFY MIN_GAIN 0)
