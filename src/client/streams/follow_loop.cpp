#include "client/streams/follow_loop.hpp"

#include <utility>

#include "base/log.hpp"
#include "client/session.hpp"
#include "client/streams/encoded_page.hpp"
#include "client/streams/procedures.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::client {

FollowLoop::FollowLoop(Connect connect, FollowerOptions options)
    : SessionLoop({"the follower of stream " + quote(options.stream), std::move(connect),
                   options.client, options.first_pause, options.longest_pause, options.on_gap,
                   options.on_error}),
      options_(std::move(options)),
      position_(options_.after),
      publication_(options_.after_publication) {}

std::optional<std::uint64_t> FollowLoop::position() const {
  const std::scoped_lock lock(position_mutex_);
  return position_;
}

void FollowLoop::begin(const std::shared_ptr<Client>& client) {
  client->subscribe("spillway.stream.on_event", [this](const Event& event) {
    if (!enter_handler()) return;  // the next connection delivers it again
    const EncodedEvent encoded = EncodedEvent::in(event);
    on_event(encoded);
    advance(encoded.sequence, encoded.publication);
  });
  const CallOptions call{.timeout = options_.client.timeout};
  if (!position()) {
    const EncodedPage held =
        read_page(Client::Impl::of(*client), options_.stream,
                  {.topic = options_.topic, .match = options_.match, .limit = 0}, call);
    advance(options_.only_new ? held.current_sequence : held.first_sequence - 1);
  }

  // The router rejects a position that the stream lacks, because following would skip events.
  Value arguments = filter_arguments(options_.topic, options_.match);
  std::unique_lock lock(position_mutex_);
  const std::uint64_t after = position_.value_or(0);
  arguments["after"] = after;
  if (publication_) arguments["after_publication"] = *publication_;
  lock.unlock();
  client->call("spillway.stream.follow", Value(options_.stream), arguments, call);
  on_following(after);
}

void FollowLoop::on_gap(const Gap& gap) {
  SessionLoop::on_gap(gap);
  const std::uint64_t sequence = wamp::uint_at(gap.details, "sequence");
  if (sequence == 0) return;
  std::optional<std::uint64_t> publication;
  if (gap.dropped == 1U)
    publication = wamp::as_uint(wamp::member(gap.details, "first_publication"));
  // The gap of a rewound stream has no count, and the stream continues at that sequence.
  advance(sequence + gap.dropped.value_or(0) - 1, publication);
}

void FollowLoop::advance(std::uint64_t sequence, std::optional<std::uint64_t> publication) {
  on_progress();
  const std::scoped_lock lock(position_mutex_);
  position_ = sequence;
  publication_ = publication;
}

}  // namespace spillway::client
