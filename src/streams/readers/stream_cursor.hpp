// One follower's position in one stream. It reads the next page only when the previous one has left
// the session's outbox. Owned by the realm's thread, and must not outlive its session.
#pragma once

#include <memory>

#include "policy/peer.hpp"
#include "streams/context.hpp"

namespace spillway::streams {

class StreamCursor final : public policy::Producer,
                           public std::enable_shared_from_this<StreamCursor> {
 public:
  StreamCursor(Context& context, Session& session, std::string stream, Sequence after);

  // The stream has grown to `last`.
  void on_growth(Sequence last);
  // The stream has lost the events after `kept`.
  void rewind(Sequence kept);

 private:
  void read();
  void deliver(const Expected<store::Page>& page);
  void on_low_watermark() override { read(); }

  Context& context_;
  Session& session_;
  const std::string stream_;
  Sequence after_;
  Sequence last_ = 0;
  std::uint64_t rewinds_ = 0;  // a page requested before a rewind may hold lost events
  bool busy_ = false;          // from requesting a page until it has left the outbox
  Timer retry_;
};

}  // namespace spillway::streams
