#include "calls.hpp"

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string>

#include "connection.hpp"
#include "messages.hpp"

namespace wampload {
namespace {

// A message of this type and request id with empty options. `rest` is its further `fields`.
std::string message_with(Dialect dialect, int type, std::uint64_t request, int fields,
                         const std::string& rest) {
  if (!dialect.msgpack) {
    return "[" + std::to_string(type) + "," + std::to_string(request) + ",{}," + rest + "]";
  }
  return std::string{static_cast<char>(0x93 + fields), static_cast<char>(type), '\xce'} +
         big_endian(request, 4) + "\x80" + rest;
}

}  // namespace

CallRun make_calls(const Options& options) {
  using Time = std::chrono::steady_clock;
  const Dialect dialect = options.dialect;
  if (dialect.nats) throw std::runtime_error("calls are measured on WAMP routers only");
  const std::string text(options.size, 'x');
  const std::string procedure = dialect.msgpack ? packed("bench.echo") : "\"bench.echo\"";
  const std::string args = dialect.msgpack ? "\x91" + packed(text) : "[\"" + text + "\"]";
  const std::string call = procedure + (dialect.msgpack ? "" : ",") + args;

  // Both kinds of request id count from 1, and the answers keep their order.
  CallRun run;
  std::vector<Time::time_point> sent_at;
  std::uint64_t invocations = 0;
  bool registered = false;
  Connection callee(options, "");
  Connection caller(options, "");
  callee.expect(kRegisteredType, [&](std::string_view) { registered = true; });
  callee.expect(kInvocationType, [&](std::string_view) {
    callee.queue(message_with(dialect, kYieldType, ++invocations, 1, args));
  });
  caller.expect(kResultType, [&](std::string_view) {
    const std::chrono::nanoseconds took = Time::now() - sent_at.at(run.round_trips_ns.size());
    run.round_trips_ns.push_back(
        static_cast<std::uint32_t>(std::min<std::int64_t>(took.count(), UINT32_MAX)));
  });
  callee.queue(message_with(dialect, kRegisterType, 1, 1, procedure));

  const auto start = Time::now();
  const auto deadline = start + std::chrono::seconds(options.timeout);
  while (run.round_trips_ns.size() < options.calls && Time::now() < deadline && !caller.closed()) {
    const std::uint64_t allowed = std::min<std::uint64_t>(
        options.calls, run.round_trips_ns.size() + std::max<std::uint64_t>(options.window, 1));
    while (registered && sent_at.size() < allowed) {
      sent_at.push_back(Time::now());
      caller.queue(message_with(dialect, kCallType, sent_at.size(), 2, call));
    }
    caller.flush();
    callee.receive();
    callee.flush();
    caller.receive();
  }
  run.seconds = std::chrono::duration<double>(Time::now() - start).count();
  return run;
}

}  // namespace wampload
