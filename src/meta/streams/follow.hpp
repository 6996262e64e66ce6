// One session's way through one stream: a page is read only when the last has left the session's
// outbox. It belongs to the realm's thread, and must not outlive its session.
#pragma once

#include <memory>

#include "meta/streams/context.hpp"

namespace spillway::meta::streams {

class Follow : public std::enable_shared_from_this<Follow> {
 public:
  Follow(Context& context, Session& session, std::string stream, Sequence after);

  // The stream has reached `last`.
  void reach(Sequence last);

 private:
  void read();
  void deliver(const Expected<store::streams::Page>& page);
  void ask_backlog();
  void on_backlog(const policy::BacklogReport& report);

  Context& context_;
  Session& session_;
  const std::string stream_;
  Sequence after_;
  Sequence last_ = 0;
  bool busy_ = false;  // from asking for a page until it has left the outbox
  std::optional<std::uint64_t> sent_when_out_;  // the outbox's `sent` once that page has left
  Milliseconds pause_{};                        // until the outbox is asked again
  Timer poll_;
};

}  // namespace spillway::meta::streams
