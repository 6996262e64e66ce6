// The command line of wampload.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace wampload {

// What is spoken on a connection.
struct Dialect {
  bool nats = false;       // or else WAMP
  bool websocket = false;  // or else a raw socket, or NATS on bare TCP
  bool msgpack = false;
  bool cbor = false;  // without either, JSON
  bool tls = false;
  bool deflate = false;  // permessage-deflate, from the server only

  bool is_binary() const { return msgpack || cbor; }
  std::string serializer() const { return msgpack ? "msgpack" : cbor ? "cbor" : "json"; }
  void set_serializer(const std::string& name);
};

struct Options {
  Dialect dialect;
  std::string socket_file;     // empty for TCP
  std::uint16_t port = 0;      // on 127.0.0.1
  std::uint16_t far_port = 0;  // of another node of the cluster
  std::string path = "/";
  std::string realm = "realm1";
  std::string token;  // the ticket to log in with, or empty
  std::string shape = "text";
  std::string sub_serializer;  // empty for the publishers' own

  std::uint64_t pubs = 1;
  std::uint64_t subs = 1;
  std::uint64_t stalled = 0;
  std::uint64_t idle = 0;
  std::uint64_t patterns = 0;
  std::uint64_t events = 100'000;
  std::uint64_t calls = 0;  // in place of events
  std::uint64_t resumable = 0;
  std::uint64_t acknowledge = 0;
  std::uint64_t direct = 0;
  std::uint64_t parked = 0;     // in place of events
  std::uint64_t returning = 0;  // likewise
  std::uint64_t topics = 1;     // of those two
  std::uint64_t size = 128;
  std::uint64_t records = 0;
  std::uint64_t window = 0;
  std::uint64_t rate = 0;
  std::uint64_t timeout = 60;
  std::uint64_t pid = 0;
};

// `arguments` excludes the program's name. Throws std::runtime_error, naming what is wrong.
Options parse_options(std::span<char* const> arguments);

}  // namespace wampload
