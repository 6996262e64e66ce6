// The signed HTTP requests that any node has accepted, so that no other node accepts one again.
// JetStream's check for duplicates decides, in one stream that all realms share, because a
// signature does not cover the realm. Owned by the realm's thread.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cluster/nats/jetstream.hpp"
#include "cluster/settings.hpp"

namespace spillway::cluster {

class SeenSignatures {
 public:
  // A timestamp may be 300 s ahead, and is good for 300 s more. A minute allows for nodes' clocks.
  static constexpr std::chrono::minutes kMemory{11};
  static constexpr std::chrono::seconds kTimeout{5};

  struct Capacity {
    std::uint64_t per_signer = 200'000;
    std::uint64_t bytes = std::uint64_t{64} << 20;
    std::size_t pending = 10'000;
  };

  // Gets whether the signature is new, or why that cannot be told. It may run inside add().
  using Callback = std::function<void(Expected<bool>)>;

  // The stream is created when it is first needed.
  SeenSignatures(Bus& bus, Timers& timers, const Settings& settings, Capacity capacity);

  void add(std::string_view authid, std::string_view signature, Callback callback);

 private:
  struct Request {
    std::string subject;
    std::string id;
    Instant deadline;
    Callback callback;
  };

  void await_stream(Request request);
  void ensure_stream();
  void on_stream(const nats::ApiResult& info);
  void store(const Request& request);
  void on_receipt(const Request& request, const nats::ApiResult& receipt);
  void finish(const Request& request, Expected<bool> is_new);

  Timers& timers_;
  const std::size_t max_pending_;
  const nats::StreamSpec spec_;
  nats::JetStream jetstream_;
  bool has_stream_ = false;
  std::size_t pending_ = 0;
  std::vector<Request> waiting_;  // for the stream
  Timer retry_{timers_, [this] { ensure_stream(); }};
  // NATS may keep the id of a message that it refuses, so these subjects rest for a while.
  std::set<std::string> full_;
  Timer rest_{timers_, [this] { full_.clear(); }};
};

}  // namespace spillway::cluster
