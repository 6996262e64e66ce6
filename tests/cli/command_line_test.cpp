// The program's flags, where no router has to run. tests/stock has the rest.
#include "cli/command_line.hpp"

#include <doctest/doctest.h>

#include <iostream>
#include <sstream>
#include <string>
#include <vector>

namespace spillway::cli {
namespace {

// Returns the program's error output for these invalid arguments.
doctest::String error_output_for(std::vector<std::string> words) {
  words.insert(words.begin(), "spillway");
  std::vector<char*> argv;
  argv.reserve(words.size());
  for (std::string& word : words) argv.push_back(word.data());

  std::ostringstream said;
  std::streambuf* const standard_error = std::cerr.rdbuf(said.rdbuf());
  const int status = run_command_line(static_cast<int>(argv.size()), argv.data());
  std::cerr.rdbuf(standard_error);
  CHECK(status == 2);
  return said.str().c_str();
}

TEST_CASE("an empty value does not pass for an absent flag") {
  using doctest::Contains;
  CHECK(error_output_for({"check", "--config", ""}) == Contains("--config: the value is empty"));
#ifdef SPILLWAY_CLUSTER
  CHECK(error_output_for({"import", "--config", ""}) == Contains("--config: the value is empty"));
  CHECK(error_output_for({"import", "--config", "absent.toml", "--data-dir", ""}) ==
        Contains("--data-dir: the value is empty"));
#endif
}

}  // namespace
}  // namespace spillway::cli
