// An event on its way through the broker, and the seam where a store sees it.
#pragma once

#include <optional>
#include <string_view>

#include "realm/audience.hpp"
#include "wamp/frame.hpp"
#include "wamp/payload.hpp"

namespace spillway::realm {

// A view, which lasts for the call that it is passed to.
struct Publication {
  PublicationId id{};
  std::string_view topic;
  wamp::Payload payload;
  SessionId excluded{};                // the publisher, unless it asked to hear itself
  const Audience* audience = nullptr;  // null for everyone
  Value details;                       // for each EVENT: a disclosed publisher, passthru options
  std::string_view stream;             // that stores it, for gap notices to name
  FrameKind kind = FrameKind::event;
  SessionId publisher{};  // none for the router's own
};

// Stores publications. It is called on the realm's thread.
class Recorder {
 public:
  virtual ~Recorder() = default;

  // The name of the stream that stores the topic, or nothing.
  virtual std::string_view stream_of(std::string_view topic) const = 0;

  // Called once live subscribers have the event. Where the publisher asked for an acknowledgement,
  // the recorder sends PUBLISHED or ERROR. `publisher` is null for the router's own, such as a
  // testament.
  virtual void record(const Publication& publication, Session* publisher,
                      std::optional<RequestId> acknowledge) = 0;
};

}  // namespace spillway::realm
