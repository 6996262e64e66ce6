// The resume file, whose records are also those of a transfer between nodes. Each piece of the
// input is a record's type and bytes, and gets its size and checksum here. A piece that starts with
// 0xff goes into the file as it is.
#include <boost/crc.hpp>
#include <boost/endian/buffers.hpp>
#include <fstream>

#include "base/log.hpp"
#include "fuzz/pieces.hpp"
#include "fuzz/target.hpp"
#include "resume/rig.hpp"
#include "resume/transfer.hpp"

namespace spillway::fuzz::resume_file {
namespace {

using test::FakeClient;
using test::ResumeRig;

constexpr std::string_view kFormat = "SPWRSM01";

std::string big_endian(std::size_t number) {
  const boost::endian::big_uint32_buf_t buffer(static_cast<std::uint32_t>(number));
  return {reinterpret_cast<const char*>(buffer.data()), sizeof buffer};
}

std::string file_of(std::string_view input) {
  std::string file(kFormat);
  for (const std::string_view piece : split(input)) {
    if (piece.empty()) continue;
    if (piece.starts_with('\xff')) {
      file += piece.substr(1);
      continue;
    }
    const std::string record = big_endian(piece.size() - 1) + std::string(piece);
    boost::crc_32_type crc;
    crc.process_bytes(record.data(), record.size());
    file += record + big_endian(crc.checksum());
  }
  return file;
}

ResumeRig::Options options() {
  static const test::ScratchDirectory kScratch;
  spdlog::set_level(spdlog::level::off);
  ResumeRig::Options chosen;
  chosen.file = kScratch.path() / "realm1.resume";
  return chosen;
}

std::set<resume::Key> keys_in(ResumeRig& rig) {
  const auto keys = rig.registry.keys();
  return {keys.begin(), keys.end()};
}

void run(std::string_view input) {
  std::ofstream(options().file, std::ios::binary) << file_of(input);
  std::set<resume::Key> saved;
  {
    ResumeRig rig(options());
    saved = keys_in(rig);
    rig.stop();
  }
  ResumeRig rig(options());
  require(keys_in(rig) == saved, "the states that were loaded survive the next restart");

  rig.login({}).publish("t.a", {"new"});
  FakeClient& client = rig.resumable();
  require(client.welcome.is_array() && client.welcome[0] == 2, "the client can log in");
  client.send_message({32, 1, Value::object(), realm::kOnGap});
  client.send_json(R"([32, 2, {"match": "prefix"}, "t."])");
  for (const FrameRef& frame : client.inbox) {
    require(frame->kind() == FrameKind::checkpoint ||
                bool(wamp::Decoder().decode(Serializer::json, frame->bytes())),
            "the client is sent only valid messages");
  }
  client.disconnect();
  rig.advance(std::chrono::hours(2));
  require(rig.registry.keys().empty(), "every state expires");
}

// A file that the router saved would have random ids, and so give other mutations in each run.
Seeds seeds() {
  using resume::RecordType;
  ResumeRig rig;
  rig.resumable();
  const resume::Key key = rig.registry.keys().at(0);
  const auto record = [](RecordType type, std::string_view bytes) {
    return static_cast<char>(type) + std::string(bytes);
  };
  const auto state = [&](std::string_view pattern) {
    Value fields = test::json(R"({"session": 7, "attributes": null, "filtered_by_attribute": false,
        "identity": {"authid": "a", "authrole": "anonymous", "authmethod": "anonymous",
                     "authprovider": "static"},
        "serializer": "json", "policy": {"policy": "drop_oldest", "max_events": 9}, "parked_ms": 1,
        "dropped": 1, "last_event": 0, "last_notice": 0,
        "testaments": [["t.will", "json", "[1]", "", null]]})");
    fields["key"] = key.view();
    fields["subscriptions"] = Value::array({Value::array({1, "prefix", pattern})});
    std::string bytes;
    Value::to_msgpack(fields, bytes);
    return record(RecordType::state, bytes);
  };
  const auto frame = [&](RecordType type, FrameKind kind, const char* message) {
    return record(type, static_cast<char>(kind) + std::string(message));
  };
  const auto file = [&](std::string_view pattern, std::string_view gap_reason) {
    return joined(
        {state(pattern),
         frame(RecordType::sent_frame, FrameKind::event, R"([36,1,2,{"topic":"t.a"},["sent"]])"),
         frame(
             RecordType::unsent_frame, FrameKind::reply,
             R"([36,9,3,{},[{"dropped":1,"reason":"drop_oldest","subscription":1,"topic":"t."}]])"),
         frame(RecordType::unsent_frame, FrameKind::event, R"([36,1,4,{"topic":"t.b"},["2"]])"),
         record(RecordType::end_of_state, gap_reason),
         record(RecordType::losses,
                resume::LostStates::encode(resume::Key::from("other"), resume::Loss::expired)),
         record(RecordType::end_of_file, "")});
  };
  std::ofstream(options().file, std::ios::binary) << file_of(file("t.", ""));
  require(keys_in(*std::make_unique<ResumeRig>(options())).contains(key), "the first seed loads");
  return {file("t.", ""),         file("t.", "cluster"),
          file("t.\xc0", ""),     file("t.", "\xc0"),
          file("t.", {"\0!", 2}), joined({state("t."), "\xff\xff\xff\xff\xff\x01"})};
}

const Target kTarget("resume_file", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::resume_file
