// Reads a log's stream in order and without gaps. It buffers the messages that arrive live, and
// fetches any that it missed. Owned by the realm's thread.
#pragma once

#include <set>

#include "cluster/log/log_stream.hpp"

namespace spillway::cluster::replicated {

class LogReader {
 public:
  struct Callbacks {
    std::function<void()> ready;
    // A live message with a sequence that was already passed. The flag says whether earlier live
    // messages had reached that sequence too.
    std::function<void(std::string_view, bool)> old;
    // The stream does not have the next message.
    std::function<void()> missing;
    std::function<void(const ClusterError&)> error;
  };

  LogReader(const LogStream& stream, Callbacks callbacks);

  // The highest sequence that is known to exist.
  Sequence known() const { return known_; }
  void note_sequence(Sequence sequence) { known_ = std::max(known_, sequence); }
  // Drops the buffer, and forgets the known sequence.
  void reset();

  void seek(Sequence next);
  std::optional<nats::StoredMessage> take();
  // Requests the missing messages. After a failure it requests nothing until retry().
  void fetch();
  void retry();

 private:
  void keep(Sequence sequence, std::string&& bytes);
  void on_fetched(Sequence sequence, Expected<nats::Found, ClusterError> found);

  LogStream stream_;
  Callbacks callbacks_;
  Sequence next_ = 0;  // zero until seek() is called
  Sequence known_ = 0;
  Sequence last_live_ = 0;
  std::map<Sequence, std::string> ahead_;
  std::size_t ahead_bytes_ = 0;
  std::set<Sequence> requested_;
  bool backing_off_ = false;
  std::unique_ptr<Bus::Subscription> live_;
};

}  // namespace spillway::cluster::replicated
