#include "client/streams/encoded_page.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "client/session.hpp"
#include "client/streams/procedures.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::client {
namespace {

Value read_arguments(const ReadOptions& options) {
  Value arguments = filter_arguments(options.topic, options.match);
  arguments["limit"] = options.limit;
  if (options.after) arguments["after"] = *options.after;
  if (options.after_publication) arguments["after_publication"] = *options.after_publication;
  if (options.from_publication) arguments["from_publication"] = *options.from_publication;
  if (options.min_sequence > 0) {
    arguments["min_sequence"] = options.min_sequence;
    arguments["wait_ms"] = options.wait.count();
  }
  return arguments;
}

// Fills in the events and the bounds, and returns the runs of corrupt events that were skipped.
Value call_read(Client::Impl& session, std::string_view stream, const ReadOptions& options,
                const CallOptions& call, EncodedPage& page) {
  page.request = session.new_request();
  page.request->keeps_encoding = true;
  session.call(page.request, "spillway.stream.read", Value(stream), read_arguments(options), call);
  const wamp::Payload result = session.await(*page.request).encoded.view();
  const Serializer serializer = result.serializer;
  const auto add_event = [&](std::string_view /*key*/, std::string_view event) {
    page.events.push_back(EncodedEvent::from(serializer, event));
    return true;
  };
  Value corrupt;
  const auto read_member = [&](std::string_view key, std::string_view value) {
    if (key == "events") wamp::for_each_item(serializer, value, add_event);
    if (key == "corrupt") corrupt = wamp::to_value(serializer, value).value_or(Value());
    if (key == "first_sequence") page.first_sequence = decode_count(serializer, value);
    if (key == "current_sequence") page.current_sequence = decode_count(serializer, value);
  };
  for_each_member(serializer, first_item(serializer, result.args), read_member);
  return corrupt;
}

}  // namespace

EncodedPage read_page(Client::Impl& session, std::string_view stream, const ReadOptions& options,
                      const CallOptions& call) {
  const std::uint64_t next = options.after.value_or(0) + 1;
  EncodedPage page;
  Value corrupt;
  std::optional<Gap> unfit;
  try {
    corrupt = call_read(session, stream, options, call, page);
    if (!page.events.empty()) {
      page.after = page.events.back().sequence;
    } else {
      page.after =
          std::max(next - 1, options.limit > 0 ? page.current_sequence : page.first_sequence - 1);
    }
  } catch (const Error& error) {
    const std::string reason = wamp::text_at(error.kwargs(), "reason");
    page.after = wamp::uint_at(error.kwargs(), "sequence");
    if (reason.empty() || page.after == 0) throw;
    corrupt = wamp::member(error.kwargs(), "corrupt");
    unfit = stream_gap(stream, reason, page.after, 1);
    call_read(session, stream, {.topic = options.topic, .match = options.match, .limit = 0}, call,
              page);
    // What retention has taken since the first call is for the next page to tell.
    page.first_sequence = std::min(page.first_sequence, page.after);
  }

  if (options.after && next < page.first_sequence) {
    // Nobody knows any more how many of them a filter would have matched.
    const auto dropped =
        options.topic.empty() ? std::optional(page.first_sequence - next) : std::nullopt;
    page.gaps.push_back(stream_gap(stream, "retention", next, dropped));
  }
  for (const Value& run : corrupt) {
    const std::uint64_t sequence = wamp::uint_at(run, "sequence");
    if (sequence > page.after) continue;  // the next page has it again
    page.gaps.push_back(stream_gap(stream, "corrupt", sequence, wamp::uint_at(run, "dropped")));
  }
  if (unfit) page.gaps.push_back(std::move(*unfit));
  return page;
}

}  // namespace spillway::client
