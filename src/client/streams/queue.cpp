#include <spillway/queue.hpp>
#include <utility>

#include "client/streams/encoded_event.hpp"
#include "client/streams/procedures.hpp"

namespace spillway {

Queue::Queue(Client& client, std::string stream, std::string queue)
    : session_(client::session_of(client)), stream_(std::move(stream)), queue_(std::move(queue)) {}

QueueStats Queue::stats() const {
  return client::queue_stats_from(queue_, client::call_for_value(session_, "spillway.queue.stats",
                                                                 Value::array({stream_, queue_})));
}

std::vector<DeadLetter> Queue::dead_letters(std::uint64_t after, std::size_t limit) const {
  std::vector<DeadLetter> all;
  for (Value& fields :
       client::call_for_value(session_, "spillway.queue.dead", {stream_, queue_, after, limit})) {
    DeadLetter& letter = all.emplace_back();
    letter.attempts = fields.at("attempt").get<std::uint64_t>();
    letter.corrupt = fields.value("corrupt", false);
    letter.event = letter.corrupt ? StoredEvent{fields.at("sequence").get<std::uint64_t>()}
                                  : client::take_stored_event(fields);
  }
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
