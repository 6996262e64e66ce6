#include "streams/readers/history.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "base/log.hpp"
#include "streams/readers/scan.hpp"
#include "streams/render.hpp"
#include "wamp/codec/timestamp.hpp"

namespace spillway::streams {
namespace {

using store::LocateResult;
using store::Page;

constexpr std::string_view kGetEvents = "wamp.subscription.get_events";

// A pair of arguments that bound one end of the requested events.
struct RangeBound {
  const char* time;
  const char* publication;
  bool is_start;
  bool inclusive;
};

constexpr std::array kRangeBounds{RangeBound{"from_time", "from_publication", true, true},
                                  RangeBound{"after_time", "after_publication", true, false},
                                  RangeBound{"before_time", "before_publication", false, false},
                                  RangeBound{"until_time", "until_publication", false, true}};

// The query for one stream, and then its result.
struct Source {
  std::string stream;
  Filter filter;
  SequenceRange range{1, kMaxId};
  Time from = Time::min();
  Time until = Time::max();
  ScanResult found;
  std::size_t taken = 0;
  Sequence requested_first = 1;  // `range.first` before the store narrows it

  void keep(bool is_start, Time time) {
    if (is_start) {
      from = std::max(from, time);
    } else {
      until = std::min(until, time);
    }
  }
  void keep(SequenceRange part) {
    range = {std::max(range.first, part.first), std::min(range.last, part.last)};
  }
};

// One get_events call. It locates the publications given as bounds, narrows each stream's range by
// time, collects the events, and sends them merged. Each step makes one store request, whose
// callback starts the next step.
class HistoryQuery : public std::enable_shared_from_this<HistoryQuery> {
 public:
  HistoryQuery(Context& context, const ProcedureCall& call, const realm::Subscription& subscription)
      : context_(context),
        reader_(call.caller.id),
        reply_(call.reply),
        subscription_{subscription.id, subscription.pattern, subscription.match},
        topic_(call.find<std::string>("topic")),
        limit_(limit_in(call)),
        reverse_(call.get("reverse", false)) {}

  void start(const ProcedureCall& call) {
    Source all;
    for (const RangeBound& bound : kRangeBounds) {
      if (call.has(bound.publication))
        anchors_.emplace_back(bound, call.get<PublicationId>(bound.publication));
      if (!call.has(bound.time)) continue;
      const auto time = wamp::parse_rfc3339(call.get<std::string>(bound.time));
      if (!time) {
        return reply_.refuse(
            {realm::error::kInvalidArgument,
             fmt::format("{} must be an RFC 3339 time, such as 2030-01-31T12:00:00Z", bound.time)});
      }
      // Bounds are compared with an event's timestamp, which is truncated to the millisecond.
      const Time later = bound.is_start == bound.inclusive
                             ? std::chrono::ceil<Milliseconds>(time->to_time())
                             : std::chrono::floor<Milliseconds>(time->to_time()) + Milliseconds{1};
      all.keep(bound.is_start, bound.is_start ? later : later - Time::duration{1});
    }
    for (const auto& [name, stream] : context_.streams()) {
      if (!overlaps(stream, subscription_.match, subscription_.pattern)) continue;
      sources_.push_back(all);
      sources_.back().stream = name;
      select_topics(sources_.back(), stream);
    }
    locate(0);
  }

 private:
  void select_topics(Source& source, const StreamSettings& stream) const {
    const TopicFilter subscribed{subscription_.pattern, subscription_.match};
    if (!topic_) {
      source.filter = filter_for(stream, subscribed);
    } else if (subscribed.matches(*topic_) && stream.topics().matches(*topic_) &&
               !wamp::check_uri(*topic_, context_.realm.uri_rules())) {
      source.filter = filter_for(stream, {*topic_});
    } else {
      source.range.last = 0;
    }
  }

  // Looks for the last anchor in this source, and then in the next.
  void locate(std::size_t source) {
    if (anchors_.empty()) return narrow(0);
    const PublicationId publication = anchors_.back().second;
    if (source == sources_.size()) return reply_.refuse(no_such_publication(publication));
    context_.store.locate(
        sources_[source].stream, publication,
        context_.on_read<LocateResult>(reader_, reply_,
                                       [self = shared_from_this(), source](const LocateResult& at) {
                                         if (at.sequence)
                                           self->anchor(source, *at.sequence, at.time);
                                         self->locate(at.sequence ? 0 : source + 1);
                                       }));
  }

  // Events of different streams are ordered by time only, and the earlier stream wins a tie.
  void anchor(std::size_t home, Sequence sequence, Time time) {
    const RangeBound bound = anchors_.back().first;
    anchors_.pop_back();
    const Sequence step = bound.inclusive ? 0 : 1;
    sources_[home].keep(bound.is_start ? SequenceRange{sequence + step, kMaxId}
                                       : SequenceRange{1, sequence - step});
    for (std::size_t other = 0; other < sources_.size(); ++other) {
      if (other == home) continue;
      const Time first_later = other < home ? time + Time::duration{1} : time;
      sources_[other].keep(bound.is_start,
                           bound.is_start ? first_later : first_later - Time::duration{1});
    }
  }

  void narrow(std::size_t index) {
    if (index == sources_.size()) return send();
    Source& source = sources_[index];
    source.requested_first = source.range.first;
    if (source.from == Time::min() && source.until == Time::max()) return gather(index);
    context_.store.range_for_time(
        source.stream, source.from, source.until,
        context_.on_read<SequenceRange>(reader_, reply_,
                                        [self = shared_from_this(), index](SequenceRange range) {
                                          self->sources_[index].keep(range);
                                          self->gather(index);
                                        }));
  }

  void gather(std::size_t index) {
    const Source& source = sources_[index];
    const auto wanted = [&source](const Event& event) {
      return event.time >= source.from && event.time <= source.until &&
             !EventVisibility::filters_by_session_id(event);
    };
    scan(context_,
         {reader_, source.stream, source.range, limit_ + 1, source.filter, reverse_, wanted},
         reply_, [self = shared_from_this(), index](Session& reader, ScanResult& found) {
           for (Value& gap : found.corrupt.report_to(self->context_, reader, kGetEvents)) {
             self->corrupt_.push_back(std::move(gap));
           }
           self->sources_[index].found = std::move(found);
           self->check_retention(index);
         });
  }

  // Checks whether the requested range starts before the stream's oldest retained event.
  void check_retention(std::size_t index) {
    const Source& source = sources_[index];
    if (source.requested_first >= source.found.retained.first ||
        source.from >= context_.safe_from_retention(source.stream)) {
      return narrow(index + 1);
    }
    context_.store.read(
        source.stream, {.limit = {1}},
        context_.on_read<Page>(
            reader_, reply_, [self = shared_from_this(), index](const Page& oldest) {
              self->is_truncated_ |= oldest.events.empty() || oldest.events.front().is_corrupt ||
                                     self->sources_[index].from <= oldest.events.front().time;
              self->narrow(index + 1);
            }));
  }

  // Null at the end, or if the next event in order may be one that was not collected.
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
    render_list(context_, *reader, reply_,
                std::bind_front(&HistoryQuery::add_next, shared_from_this()),
                std::bind_front(&HistoryQuery::send_list, shared_from_this()), corrupt_);
  }

  bool add_next(EventList& events) {
    const Event* event = next_event();
    if (event == nullptr) return false;
    Value details = EventVisibility::details_of(*event);
    if (subscription_.match != wamp::Match::exact) details["topic"] = event->topic;
    const Value fields{{"timestamp", wamp::to_iso8601_ms(event->time)},
                       {"subscription", subscription_.id},
                       {"publication", event->publication},
                       {"details", details.is_null() ? Value::object() : details}};
    has_more_ = listed_++ == limit_ || !events.add(fields, *event);
    return !has_more_;
  }

  void send_list(Serializer serializer, const std::string& list) const {
    Value flags{{"is_limit_reached", has_more_}};
    if (is_truncated_ && !(reverse_ && has_more_)) flags["is_truncated"] = true;
    if (!corrupt_.empty()) flags["corrupt"] = corrupt_;
    const auto about = wamp::OwnedPayload::from({}, flags, serializer);
    reply_.result_with({serializer, list, about.value().view().kwargs});
  }

  Context& context_;
  SessionId reader_;
  Reply reply_;
  realm::Subscription subscription_;  // a copy, without its subscribers
  std::optional<std::string> topic_;
  std::size_t limit_;
  bool reverse_;
  std::vector<std::pair<RangeBound, PublicationId>> anchors_;  // yet to be located
  std::vector<Source> sources_;
  Value corrupt_ = Value::array();
  std::size_t listed_ = 0;
  bool has_more_ = false;
  bool is_truncated_ = false;
};

void get_events(Context& context, const ProcedureCall& call) {
  const auto id = call.get<SubscriptionId>("subscription");
  const auto& subscriptions = context.realm.broker().subscriptions();
  const auto found = subscriptions.find(id);
  if (found == subscriptions.end()) {
    return call.reply.refuse({realm::error::kNoSuchSubscription,
                              fmt::format("this realm has no subscription {}", number(id))});
  }
  const realm::Subscription& subscription = *found->second;
  if (!call.permits(Action::subscribe, subscription.pattern, subscription.match)) return;
  std::make_shared<HistoryQuery>(context, call, subscription)->start(call);
}

}  // namespace

void add_event_history(Context& context) {
  std::vector parameters{required("subscription", Type::count),
                         optional("limit", Type::count).within(1), optional("reverse", Type::flag),
                         optional("topic", Type::text)};
  for (const RangeBound& bound : kRangeBounds) {
    parameters.push_back(optional(bound.time, Type::text));
    parameters.push_back(optional(bound.publication, Type::count));
  }
  context.add_reading_procedure({kGetEvents, Scope::realm, std::move(parameters),
                                 std::bind_front(get_events, std::ref(context))});
}

}  // namespace spillway::streams
