# Finds the libraries that Fovea links to, and lists them in fovea_dependencies.
find_package(Threads REQUIRED)
find_package(ZLIB)
find_path(CJSON_INCLUDE_DIR cjson/cJSON.h)
find_library(CJSON_LIBRARY cjson)
if(NOT ZLIB_FOUND OR NOT CJSON_INCLUDE_DIR OR NOT CJSON_LIBRARY)
  message(FATAL_ERROR "Fovea needs cJSON and zlib: the packages libcjson-dev and zlib1g-dev")
endif()
set(fovea_dependencies ${CJSON_LIBRARY} ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS} m)
