// One client: framing in both directions, and a tally of the events that it has seen.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dial.hpp"
#include "options.hpp"

namespace wampload {

class Connection {
 public:
  // Joins, and unless `topic` is empty subscribes to it, or to the patterns that the options ask
  // for. From then on nothing blocks. A `resume_id` makes the session resumable.
  Connection(const Options& options, const std::string& topic, const std::string& resume_id = "");

  // The same in steps, so that many connections can take each step together. This sends HELLO.
  Connection(const Options& options, Dialled dialled, const std::string& resume_id);
  void await_welcome();
  // Does not wait for the reply, and from then on nothing blocks.
  void begin_subscribing(const Options& options, const std::string& topic);
  void await_replies(std::uint64_t count);

  // Adds the delay of each event to `latencies_ns`, which must outlive the connection's reads.
  void record_latencies(std::vector<std::uint32_t>& latencies_ns) { latencies_ns_ = &latencies_ns; }

  // Takes messages of this WAMP type, which would otherwise be an error.
  using Handler = std::function<void(std::string_view message)>;
  void expect(int type, Handler handler) { handlers_[type] = std::move(handler); }

  void queue(std::string_view message) { queue_frame(message, 0); }
  // Writes what the socket takes of the queued messages.
  void flush();
  // Reads once, and handles each whole message.
  void receive();
  // These two sleep until the socket is ready, and throw if the server closes it or is silent.
  void flush_all();
  void await_input();

  std::uint64_t next_publication() { return ++published_; }

  int socket() const { return dialled_.socket.get(); }
  bool flushed() const { return out_.empty(); }
  bool closed() const { return closed_; }
  bool resumed() const { return resumed_.value_or(false); }
  std::uint64_t published() const { return published_; }
  std::uint64_t acknowledged() const { return acknowledged_; }
  std::uint64_t events() const { return events_; }
  std::uint64_t received_bytes() const { return received_bytes_; }
  std::uint64_t misordered() const { return misordered_; }

 private:
  // Returns how many bytes it used.
  using Parser = std::size_t (Connection::*)(std::string_view);

  void request(const std::string& message);
  void subscribe_to_patterns(std::uint64_t count);
  void sleep_until(short poll_events) const;
  // A `kind` of zero is an ordinary message.
  void queue_frame(std::string_view body, unsigned kind);
  void consume(std::string& rest, std::string_view bytes, Parser parse);
  std::size_t parse_frames(std::string_view bytes);
  std::size_t parse_nats(std::string_view bytes);
  void on_frame(unsigned first_byte, std::string_view body);
  void on_wamp(std::string_view message);
  void on_event(std::string_view message);

  Dialect dialect_;
  Dialled dialled_;
  std::string token_;
  std::string unread_nats_;  // NATS lines may straddle WebSocket frames
  std::string out_;
  std::size_t out_sent_ = 0;
  bool closed_ = false;
  bool resumable_;
  std::optional<bool> resumed_;
  std::map<int, Handler> handlers_;

  std::uint64_t replies_ = 0;
  std::uint64_t published_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t events_ = 0;
  std::uint64_t received_bytes_ = 0;
  std::uint64_t misordered_ = 0;
  std::vector<std::uint64_t> last_sequence_;  // by publisher
  std::vector<std::uint32_t>* latencies_ns_ = nullptr;
};

}  // namespace wampload
