#include "bystander.hpp"

#include <chrono>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <utility>

#include "messages.hpp"
#include "stamp.hpp"

namespace wampload {
namespace {

constexpr const char* kOwnProcedure = "bench.bystander";

// It reads its replies, which is simplest as text.
Options in_json(Options options) {
  options.dialect.set_serializer("json");
  return options;
}

}  // namespace

Bystander::Bystander(const Options& options) : connection_(in_json(options), "") {
  const auto keep = [this](std::string_view message) { reply_ = message; };
  connection_.expect(kRegisteredType, keep);
  connection_.expect(kResultType, keep);
  connection_.expect(kInvocationType, [this](std::string_view) {
    connection_.queue("[" + std::to_string(kYieldType) + "," + std::to_string(++invocations_) +
                      ",{}]");
  });
  ask(kRegisterType, kOwnProcedure);
}

std::string Bystander::ask(int type, const std::string& uri) {
  connection_.queue("[" + std::to_string(type) + "," + std::to_string(++requests_) + ",{},\"" +
                    uri + "\"]");
  while (reply_.empty()) {
    connection_.flush_all();
    connection_.await_input();
  }
  return std::exchange(reply_, {});
}

std::uint64_t Bystander::round_trip_ns() {
  const std::uint64_t start = now_ns();
  ask(kCallType, kOwnProcedure);
  return now_ns() - start;
}

void Bystander::await_total(const std::string& name, std::uint64_t value) {
  const std::string key = "\"" + name + "\":";
  const std::uint64_t deadline = now_ns() + 10 * kNsPerSecond;
  for (;;) {
    const std::string stats = ask(kCallType, "spillway.realm.stats");
    const auto at = stats.find(key);
    if (at != std::string::npos && std::stoull(stats.substr(at + key.size())) == value) return;
    if (now_ns() > deadline) {
      throw std::runtime_error(std::string(name)
                                   .append(" is not ")
                                   .append(std::to_string(value))
                                   .append(": ")
                                   .append(stats));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace wampload
