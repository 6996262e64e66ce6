// An event on its way through the broker, and the interface that stores such events in streams.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "realm/pubsub/recipient_filter.hpp"
#include "wamp/messages/frame.hpp"
#include "wamp/messages/payload.hpp"

namespace spillway::realm {

// A non-owning view, valid only during the call that it is passed to.
struct Publication {
  PublicationId id{};
  std::string_view topic;
  wamp::Payload payload;
  SessionId excluded{};                               // the publisher, unless exclude_me is false
  const RecipientFilter* recipient_filter = nullptr;  // null allows every session
  Value details;            // of each EVENT: the publisher, passthru options
  std::string_view stream;  // the stream that stores it, named in gap notices
  FrameKind kind = FrameKind::event;
  SessionId publisher{};    // zero if the router published it
  bool is_private = false;  // it belongs to one session, and is never replayed to the next
};

// Stores publications. It is called on the realm's thread.
class Recorder {
 public:
  virtual ~Recorder() = default;

  // The name of the stream that stores the topic. Empty if there is none.
  virtual std::string_view stream_of(std::string_view topic) const = 0;

  // Called after the event has been routed to live subscribers. If `acknowledge` is set, the
  // recorder sends PUBLISHED or ERROR. `publisher` is null if the session has left, as with a
  // testament.
  virtual void record(const Publication& publication, Session* publisher,
                      std::optional<RequestId> acknowledge) = 0;

  // Like record(), but before any routing, and only if the stream has not seen `key` lately. In
  // that case it calls `on_stored` ahead of the answer, which is ERROR if that returns one.
  using OnStored = std::function<std::optional<WampError>()>;
  virtual void record_once(const Publication& publication, Session& publisher, RequestId request,
                           std::string key, OnStored on_stored) = 0;
};

}  // namespace spillway::realm
