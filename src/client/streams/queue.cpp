#include <spillway/queue.hpp>
#include <utility>

#include "client/session.hpp"
#include "client/streams/encoded_event.hpp"
#include "client/streams/procedures.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/messages/options.hpp"

namespace spillway {
namespace {

DeadLetter dead_letter_from(Serializer serializer, std::string_view bytes) {
  const auto encoded = client::EncodedEvent::from(serializer, bytes);
  auto fields = wamp::to_value(serializer, bytes);
  DeadLetter letter{.event = {encoded.sequence},
                    .attempts = encoded.attempt,
                    .corrupt = fields && fields->value("corrupt", false),
                    .unrepresentable = !fields};
  if (fields && !letter.corrupt) letter.event = client::take_stored_event(*fields);
  return letter;
}

}  // namespace

Queue::Queue(Client& client, std::string stream, std::string queue)
    : session_(client::session_of(client)), stream_(std::move(stream)), queue_(std::move(queue)) {}

QueueStats Queue::stats() const {
  return client::queue_stats_from(queue_, client::call_for_value(session_, "spillway.queue.stats",
                                                                 Value::array({stream_, queue_})));
}

std::vector<DeadLetter> Queue::dead_letters(std::uint64_t after, std::size_t limit) const {
  const auto session = client::live_session(session_);
  const auto request = session->new_request();
  request->keeps_encoding = true;
  session->call(request, "spillway.queue.dead", {stream_, queue_, after, limit}, {}, {});
  wamp::Payload result;
  try {
    result = session->await(*request).encoded.view();
  } catch (const Error& error) {
    // The router names the first letter if this session cannot be sent it.
    const std::uint64_t sequence = wamp::uint_at(error.kwargs(), "sequence");
    if (sequence == 0) throw;
    return {{.event = {sequence}, .unrepresentable = true}};
  }
  std::vector<DeadLetter> all;
  wamp::for_each_item(result.serializer, client::first_item(result.serializer, result.args),
                      [&](std::string_view /*key*/, std::string_view letter) {
                        all.push_back(dead_letter_from(result.serializer, letter));
                        return true;
                      });
  return all;
}

bool Queue::requeue(std::uint64_t sequence) const {
  return client::call_for_value(session_, "spillway.queue.requeue", {stream_, queue_, sequence})
      .get<bool>();
}

bool Queue::discard(std::uint64_t sequence) const {
  return client::call_for_value(session_, "spillway.queue.discard", {stream_, queue_, sequence})
      .get<bool>();
}

bool Queue::remove() const {
  return client::call_for_value(session_, "spillway.queue.delete", Value::array({stream_, queue_}))
      .get<bool>();
}

}  // namespace spillway
