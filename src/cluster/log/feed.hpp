// A stream's messages in order and without holes: those that come live, and those that did not,
// which it reads back. It belongs to the realm's thread.
#pragma once

#include <set>

#include "cluster/log/stream.hpp"

namespace spillway::cluster::replicated {

class Feed {
 public:
  struct Events {
    std::function<void()> ready;
    // A live message from before the next one, and whether live ones had been that far already.
    std::function<void(std::string_view, bool)> old;
    // The stream does not have the next one.
    std::function<void()> missing;
    std::function<void(const Trouble&)> trouble;
  };

  Feed(const Stream& stream, Events events);

  // The highest sequence that is known to exist.
  Sequence known() const { return known_; }
  void learn_of(Sequence sequence) { known_ = std::max(known_, sequence); }
  // Forgets all that it has and knows.
  void reset();

  void seek(Sequence next);
  std::optional<Stream::Stored> take();
  // Asks for what is absent. After a failure it asks for nothing until retry().
  void fetch();
  void retry();

 private:
  void keep(Sequence sequence, std::string&& bytes);
  void on_fetched(Sequence sequence, Expected<Stream::Found, Trouble> found);

  Stream stream_;
  Events events_;
  Sequence next_ = 0;  // zero until it is told where to start
  Sequence known_ = 0;
  Sequence last_live_ = 0;
  std::map<Sequence, std::string> ahead_;
  std::size_t ahead_bytes_ = 0;
  std::set<Sequence> asked_;
  bool resting_ = false;
  std::unique_ptr<Bus::Subscription> live_;
};

}  // namespace spillway::cluster::replicated
