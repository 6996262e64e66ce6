add_executable(streamload main.cpp wire.cpp ../wampload/process.cpp)
spillway_defaults(streamload)
target_link_libraries(streamload PRIVATE nlohmann_json::nlohmann_json)
