// Logs in with every token of a file at once, beside an anonymous bystander that times its calls.
#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <exception>
#include <fstream>
#include <future>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

#include "../wampload/bystander.hpp"
#include "../wampload/process.hpp"
#include "../wampload/pump.hpp"
#include "../wampload/stamp.hpp"

namespace wampload {
namespace {

// Every client takes a step before any takes the next, so the router has all the tokens at once.
Group log_in_together(Options options, const std::vector<std::string>& tokens) {
  std::vector<Dialled> sockets;
  sockets.reserve(tokens.size());
  while (sockets.size() < tokens.size()) sockets.push_back(begin_dial(options));
  Group clients;
  clients.reserve(tokens.size());
  for (Dialled& dialled : sockets) {
    // A reset leaves no port in TIME_WAIT for the next run.
    const linger at_once{1, 0};
    ::setsockopt(dialled.socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    options.token = tokens[clients.size()];
    clients.emplace_back(options, finish_dial(options, std::move(dialled)), "");
  }
  for (Connection& client : clients) client.await_input();  // which answers the CHALLENGE
  for (Connection& client : clients) client.await_welcome();
  return clients;
}

void measure_logins(const Options& options, const std::vector<std::string>& tokens) {
  Bystander bystander(options);
  const double cpu_before = cpu_seconds(options.pid);
  const std::uint64_t start = now_ns();
  // On a thread of their own, or the bystander would wait for the clients and not for the router.
  auto clients = std::async(std::launch::async, log_in_together, options, std::cref(tokens));
  std::uint64_t worst_ns = 0;
  while (clients.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
    worst_ns = std::max(worst_ns, bystander.round_trip_ns());
  }
  const double seconds = static_cast<double>(now_ns() - start) / kNsPerSecond;
  const Group joined = clients.get();
  std::printf(
      R"({"logins":%zu,"seconds":%g,"router_cpu_seconds":%g,"bystander_worst_ms":%g,"peak_rss_mib":%g})",
      joined.size(), seconds, cpu_seconds(options.pid) - cpu_before,
      static_cast<double>(worst_ns) / 1e6, peak_resident_mib(options.pid));
}

}  // namespace
}  // namespace wampload

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: loginload URL TOKEN_FILE [wampload's options]");
  std::ifstream file(argv[2]);
  const std::vector<std::string> tokens(std::istream_iterator<std::string>(file), {});
  if (tokens.empty()) throw std::runtime_error(std::string("no tokens in ") + argv[2]);
  std::vector<char*> arguments(argv + 2, argv + argc);
  arguments.front() = argv[1];
  wampload::measure_logins(wampload::parse_options(arguments), tokens);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "loginload: %s\n", error.what());
  return 1;
}
