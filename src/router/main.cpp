#include "router/command_line.hpp"

int main(int argc, char** argv) { return spillway::router::run_command_line(argc, argv); }
