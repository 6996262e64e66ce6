// What one node receives from another. Each piece of the input is a whole packet if it starts with
// 0xff, and otherwise one message, which arrives as the next bytes of the link.
#include "fuzz/pieces.hpp"
#include "fuzz/two_nodes.hpp"
#include "resume/transfer.hpp"

namespace spillway::fuzz::cluster_link {
namespace {

using cluster::LinkMessage;
using cluster::Packet;
namespace wire = cluster::wire;

std::string bytes_of(const Packet& packet) {
  return wire::join(Packet::kFormat, packet.from, packet.applied, packet.offset, packet.received,
                    packet.credit, packet.nack) +
         std::string(packet.data);
}

struct Link : TwoNodes {
  // Node b falls silent, with a call from a's client unanswered.
  Link() {
    near.send_message({48, ++near.last_request, {{"receive_progress", true}}, "far"});
    b.on_packet_sent = [this](std::string_view bytes) { last = Packet::parse(bytes).value(); };
    advance(std::chrono::milliseconds(100));  // for a heartbeat
    last.data = {};
    b.frozen = true;
  }

  Packet last;
};

void run(std::string_view input) {
  Link link;
  const std::string swapped = link.with_ids_swapped(input);
  for (const std::string_view piece : split(swapped)) {
    if (piece.starts_with('\xff')) {
      const ExactCopy bytes(piece.substr(1));
      const auto packet = Packet::parse(bytes.view());
      require(!packet || bytes_of(*packet) == bytes.view(), "a packet encodes as it came");
      link.a.receive_packet(bytes.view());
      continue;
    }
    const std::string message = wire::join(piece);
    Packet packet = link.last;
    packet.data = message;
    link.last.offset += message.size();
    link.a.receive_packet(ExactCopy(bytes_of(packet)).view());
  }
  require(link.a.node.membership().holds_lease(), "no packet costs the node its lease");
  link.require_serving();
}

Seeds seeds() {
  const Link link;
  const SessionId near = TwoNodes::kNear;
  const SessionId far = TwoNodes::kFar;
  const auto json = Serializer::json;
  const auto event = [](Serializer serializer, std::string_view args, const Value& extras) {
    return wire::join(LinkMessage::event, PublicationId{7}, FrameKind::event, "news", serializer,
                      args, "", "", wire::join("group", cluster::Epoch{2}), wire::pack(extras));
  };
  const auto* procedure = link.a.realm.dealer().registry().find(wamp::Match::exact, "near");
  const Value invocation{68, 1, procedure->id, {{"procedure", "near"}}, {1}};
  const std::string key(16, 'k');
  const std::uint64_t token = 5;
  Packet whole = link.last;
  const std::string lost = wire::join(wire::join(LinkMessage::lost));
  whole.data = lost;
  return {
      joined({event(json, "[1]", {}),
              event(Serializer::msgpack, wire::pack({1, "a"}),
                    Value::array({{{"publisher", 1}}, {{"exclude", {3}}}})),
              wire::join(LinkMessage::epoch_mark, cluster::Epoch{3})}),
      joined({wire::join(LinkMessage::to_callee, near, json, invocation.dump()),
              wire::join(LinkMessage::to_callee, near, json, R"([69, 1, {"mode": "kill"}])")}),
      joined({wire::join(LinkMessage::to_dealer, far, json, R"([70, 1, {"progress": true}, [1]])"),
              wire::join(LinkMessage::to_dealer, far, json, R"([8, 68, 1, {}, "no"])")}),
      joined({wire::join(LinkMessage::backlog_request, token, near),
              wire::join(LinkMessage::backlog_report, token),
              wire::join(LinkMessage::kill, near, policy::CloseRequest::Kind::abort, "a.b", "c")}),
      joined(
          {wire::join(LinkMessage::to_leader, token, far,
                      wire::pack({48, 1, Value::object(), "spillway.listen.list"})),
           wire::join(LinkMessage::from_leader, token, near, wire::pack({50, 1, Value::object()})),
           wire::join(LinkMessage::fenced, token, far,
                      wire::pack({36, 1, 1, {{"listener", 1}, {"fenced", 2}}}))}),
      joined({wire::join(LinkMessage::resume_offer, key),
              wire::join(LinkMessage::resume_claim, key, token, std::uint8_t{0}),
              wire::join(LinkMessage::resume_record, key, token, resume::RecordType::state, "x"),
              wire::join(LinkMessage::resume_marker, key, token),
              wire::join(LinkMessage::resume_losses,
                         resume::LostStates::encode(resume::Key::from(key), resume::Loss::expired)),
              wire::join(LinkMessage::parked_request, token, token, std::uint8_t{1}, "joe"),
              wire::join(LinkMessage::parked_report, token, wire::pack(Value::array()))}),
      "\xff" + bytes_of(whole),
  };
}

const Target kTarget("cluster_link", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::cluster_link
