#include "meta/streams/history.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "meta/streams/arguments.hpp"
#include "meta/streams/render.hpp"
#include "meta/streams/scan.hpp"
#include "meta/timestamps.hpp"
#include "policy/log.hpp"

namespace spillway::meta::streams {
namespace {

using store::streams::Located;

// One end of the events that are asked for.
struct Edge {
  const char* time;
  const char* publication;
  bool is_start;
  bool inclusive;
};

constexpr std::array kEdges{Edge{"from_time", "from_publication", true, true},
                            Edge{"after_time", "after_publication", true, false},
                            Edge{"before_time", "before_publication", false, false},
                            Edge{"until_time", "until_publication", false, true}};

// What is wanted of one stream, and then what it had.
struct Source {
  std::string stream;
  Span span{1, kMaxId};
  Time from = Time::min();
  Time until = Time::max();
  Found found;
  std::size_t taken = 0;

  void keep(bool is_start, Time time) {
    if (is_start) {
      from = std::max(from, time);
    } else {
      until = std::min(until, time);
    }
  }
  void keep(Span part) {
    span = {std::max(span.first, part.first), std::min(span.last, part.last)};
  }
};

// Locates the publications that the call names as edges, narrows each stream by time, gathers its
// events, and sends them merged. Each step asks the store one thing, and its answer takes the next.
class Search : public std::enable_shared_from_this<Search> {
 public:
  Search(Context& context, const ProcedureCall& call, const realm::Subscription& subscription)
      : context_(context),
        reader_(call.caller.id),
        reply_(call.reply),
        subscription_{subscription.id, subscription.pattern, subscription.match},
        topic_(given<std::string>(call, "topic")),
        limit_(limit_in(call)),
        reverse_(call.get("reverse", false)) {}

  void start(const ProcedureCall& call) {
    Source all;
    for (const Edge& edge : kEdges) {
      if (call.has(edge.publication))
        anchors_.emplace_back(edge, call.get<PublicationId>(edge.publication));
      if (!call.has(edge.time)) continue;
      const auto time = parse_timestamp(call.get<std::string>(edge.time));
      if (!time) {
        return reply_.refuse(
            {realm::error::kInvalidArgument,
             fmt::format("{} must be an RFC 3339 time, such as 2030-01-31T12:00:00Z", edge.time)});
      }
      // An event's timestamp is its time cut to the millisecond, and that is what is compared.
      const Time later = edge.is_start == edge.inclusive
                             ? std::chrono::ceil<Milliseconds>(*time)
                             : std::chrono::floor<Milliseconds>(*time) + Milliseconds{1};
      all.keep(edge.is_start, edge.is_start ? later : later - Time::duration{1});
    }
    for (const auto& [name, stream] : context_.streams()) {
      if (!overlaps(stream, subscription_.match, subscription_.pattern)) continue;
      sources_.push_back(all);
      sources_.back().stream = name;
    }
    locate(0);
  }

 private:
  // Looks for the last anchor in this source, and then in the next.
  void locate(std::size_t source) {
    if (anchors_.empty()) return narrow(0);
    const PublicationId publication = anchors_.back().second;
    if (source == sources_.size()) return reply_.refuse(no_such_publication(publication));
    context_.store.locate(
        sources_[source].stream, publication,
        context_.answering<Located>(reply_, [self = shared_from_this(), source](const Located& at) {
          if (at.sequence) self->anchor(source, *at.sequence, at.time);
          self->locate(at.sequence ? 0 : source + 1);
        }));
  }

  // Between streams only time gives an order, and a tie goes to the first stream.
  void anchor(std::size_t home, Sequence sequence, Time time) {
    const Edge edge = anchors_.back().first;
    anchors_.pop_back();
    const Sequence step = edge.inclusive ? 0 : 1;
    sources_[home].keep(edge.is_start ? Span{sequence + step, kMaxId} : Span{1, sequence - step});
    for (std::size_t other = 0; other < sources_.size(); ++other) {
      if (other == home) continue;
      const Time first_later = other < home ? time + Time::duration{1} : time;
      sources_[other].keep(edge.is_start,
                           edge.is_start ? first_later : first_later - Time::duration{1});
    }
  }

  void narrow(std::size_t index) {
    if (index == sources_.size()) return send();
    const Source& source = sources_[index];
    if (source.from == Time::min() && source.until == Time::max()) return gather(index);
    context_.store.narrow(
        source.stream, source.from, source.until,
        context_.answering<Span>(reply_, [self = shared_from_this(), index](Span span) {
          self->sources_[index].keep(span);
          self->gather(index);
        }));
  }

  void gather(std::size_t index) {
    const Source& source = sources_[index];
    const auto wanted = [this, &source](const Event& event) {
      return event.time >= source.from && event.time <= source.until &&
             (!topic_ || event.topic == *topic_) &&
             wamp::matches(subscription_.match, subscription_.pattern, event.topic) &&
             !Readers::names_sessions(event);
    };
    scan(context_, {reader_, source.stream, source.span, limit_ + 1, reverse_, wanted}, reply_,
         [self = shared_from_this(), index](Session& /*reader*/, Found& found) {
           self->sources_[index].found = std::move(found);
           self->narrow(index + 1);
         });
  }

  // Null at the end, and where the next event may be one that was not gathered.
  const Event* next_event() {
    Source* best = nullptr;
    const auto head = [](const Source& source) { return source.found.events[source.taken].time; };
    for (Source& source : sources_) {
      if (source.taken == source.found.events.size()) {
        if (!source.found.cut_short) continue;
        has_more_ = true;
        return nullptr;
      }
      if (best == nullptr || (head(source) < head(*best)) != reverse_) best = &source;
    }
    return best != nullptr ? &best->found.events[best->taken++] : nullptr;
  }

  void send() {
    const Session* reader = context_.realm.find(reader_);
    if (reader == nullptr) return;
    EventList events(*reader);
    for (std::size_t count = 0; !has_more_; ++count) {
      const Event* event = next_event();
      if (event == nullptr) break;
      Value details = Readers::details_of(*event);
      if (subscription_.match != wamp::Match::exact) details["topic"] = event->topic;
      const Value fields{{"timestamp", to_timestamp(event->time)},
                         {"subscription", subscription_.id},
                         {"publication", event->publication},
                         {"details", details.is_null() ? Value::object() : details}};
      has_more_ = count == limit_ || !events.add(fields, *event);
    }
    if (const auto& refusal = events.refusal()) return reply_.refuse(*refusal);
    const auto about =
        wamp::OwnedPayload::from({}, {{"is_limit_reached", has_more_}}, reader->serializer);
    reply_.result_with({reader->serializer, events.list(), about.value().view().kwargs});
  }

  Context& context_;
  SessionId reader_;
  Reply reply_;
  realm::Subscription subscription_;  // a copy, without its subscribers
  std::optional<std::string> topic_;
  std::size_t limit_;
  bool reverse_;
  std::vector<std::pair<Edge, PublicationId>> anchors_;  // yet to be located
  std::vector<Source> sources_;
  bool has_more_ = false;
};

void get_events(Context& context, const ProcedureCall& call) {
  if (!check_range(call, "limit", 1, kMaxId)) return;
  const auto id = call.get<SubscriptionId>("subscription");
  const auto& subscriptions = context.realm.broker().subscriptions();
  const auto found = subscriptions.find(id);
  if (found == subscriptions.end()) {
    return call.reply.refuse({realm::error::kNoSuchSubscription,
                              fmt::format("this realm has no subscription {}", number(id))});
  }
  const realm::Subscription& subscription = *found->second;
  if (!call.permits(Action::subscribe, subscription.pattern, subscription.match)) return;
  std::make_shared<Search>(context, call, subscription)->start(call);
}

}  // namespace

void add_event_history(Context& context) {
  std::vector parameters{required("subscription", Type::count), optional("limit", Type::count),
                         optional("reverse", Type::flag), optional("topic", Type::text)};
  for (const Edge& edge : kEdges) {
    parameters.push_back(optional(edge.time, Type::text));
    parameters.push_back(optional(edge.publication, Type::count));
  }
  context.add_reading_procedure({"wamp.subscription.get_events", Scope::realm,
                                 std::move(parameters),
                                 std::bind_front(get_events, std::ref(context))});
}

}  // namespace spillway::meta::streams
