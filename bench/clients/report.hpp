// The command line and the output that both programs have. For the main thread.
#pragma once

#include <cstdlib>
#include <exception>
#include <iostream>
#include <spillway/client.hpp>
#include <string>
#include <vector>

namespace bench {

using Measure = spillway::Value(const std::string& url, long count,
                                const spillway::ClientOptions& options);

// Takes `URL COUNT --serializer json|msgpack`, and ignores what follows, such as the --pid that
// every load generator is given. Prints the figures as JSON, and returns the exit status.
inline int report(Measure& measure, const char* usage, const std::vector<std::string>& args) try {
  const bool is_complete =
      args.size() >= 4 && args[2] == "--serializer" && (args[3] == "json" || args[3] == "msgpack");
  const long count = is_complete ? std::atol(args[1].c_str()) : 0;
  if (count <= 0) {
    std::cerr << "usage: " << usage << " --serializer json|msgpack\n";
    return 1;
  }
  using spillway::Serializer;
  const auto serializer = args[3] == "json" ? Serializer::json : Serializer::msgpack;
  std::cout << measure(args[0], count, {.serializer = serializer}) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

}  // namespace bench
