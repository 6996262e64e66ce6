#include <spillway/streams.hpp>
#include <utility>

#include "client/session.hpp"
#include "client/streams/encoded_page.hpp"
#include "client/streams/procedures.hpp"

namespace spillway {
namespace {

Value append_conditions(const AppendOptions& options) {
  Value conditions;
  if (!options.key.empty()) conditions["key"] = options.key;
  if (options.expected_sequence) conditions["expected_sequence"] = *options.expected_sequence;
  return conditions;
}

Appended appended_from(const Value& result) {
  return {result.at("stream").get<std::string>(), result.at("sequence").get<std::uint64_t>(),
          result.at("duplicate").get<bool>()};
}

StreamInfo stream_info_from(const Value& entry) {
  StreamInfo info{entry.at("stream").get<std::string>(), entry.at("topic").get<std::string>(),
                  client::match_named(entry.at("match").get<std::string>()),
                  entry.at("first_sequence").get<std::uint64_t>(),
                  entry.at("current_sequence").get<std::uint64_t>()};
  for (const Value& queue : entry.at("queues")) {
    info.queues.push_back(client::queue_stats_from(queue.at("queue").get<std::string>(), queue));
  }
  return info;
}

}  // namespace

Streams::Streams(Client& client) : session_(client::session_of(client)) {}

Appended Streams::append(std::string_view topic, const Value& args, const Value& kwargs,
                         const AppendOptions& options) const {
  return appended_from(client::call_for_value(session_, client::kAppend,
                                              client::event_arguments(topic, args, kwargs),
                                              append_conditions(options)));
}

PendingAck<Appended> Streams::append_async(std::string_view topic, const Value& args,
                                           const Value& kwargs,
                                           const AppendOptions& options) const {
  const auto session = client::live_session(session_);
  const Value event = client::event_arguments(topic, args, kwargs);
  return {session->in_flight().add([&](const auto& request) {
            session->call(request, client::kAppend, event, append_conditions(options), {});
          }),
          [](const PendingCall& call) { return appended_from(call.get().value()); }};
}

StreamPage Streams::read(std::string_view stream, const ReadOptions& options) const {
  client::EncodedPage encoded = client::read_page(*client::live_session(session_), stream, options);
  StreamPage page{.gaps = std::move(encoded.gaps),
                  .after = encoded.after,
                  .first_sequence = encoded.first_sequence,
                  .current_sequence = encoded.current_sequence};
  for (const client::EncodedEvent& event : encoded.events) {
    if (auto stored = event.decode()) {
      page.events.push_back(std::move(*stored));
    } else {
      page.gaps.push_back(event.as_unrepresentable(stream));
    }
  }
  return page;
}

std::vector<StreamInfo> Streams::list() const {
  std::vector<StreamInfo> all;
  for (const Value& entry :
       client::call_for_value(session_, "spillway.stream.list", Value(client::kAllQueues))) {
    all.push_back(stream_info_from(entry));
  }
  return all;
}

}  // namespace spillway
