# The language level and warnings of everything that the project compiles.
function(spillway_defaults target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wconversion
                         -Wno-missing-field-initializers $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
                         $<$<BOOL:${SPILLWAY_WERROR}>:-Werror>)
  # GCC clears a message's struct with `rep stos`, whose start alone costs more than plain stores.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-mstringop-strategy=libcall -fno-plt>)
  endif()
endfunction()

# Makes the current folder the library spillway_<name>. The other arguments say what it links.
function(spillway_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(spillway_${name} STATIC ${sources})
  spillway_defaults(spillway_${name})
  target_include_directories(spillway_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                     $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_link_libraries(spillway_${name} ${ARGN})
  # One translation unit compiles several times sooner, also as part of another project.
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(spillway_${name} PROPERTIES UNITY_BUILD ON)
  endif()
  # OPTIMIZE_DEPENDENCIES lets make compile a folder before those that it links have finished.
  set_target_properties(spillway_${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 0 OPTIMIZE_DEPENDENCIES ON)
endfunction()

# For code that no message passes through. More optimisation would only lengthen the build.
function(spillway_optimise_lightly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# Adds each folder below this one that has a CMakeLists.txt.
function(spillway_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()
