// Parked states over a restart: after a clean stop, after a crash, and from a damaged file.
#include <fstream>

#include "resume/rig.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

// A client has one event unconfirmed, two dropped and two queued, and a testament.
void leave_state(ResumeRig& rig) {
  FakeClient& publisher = rig.login({});
  publisher.subscribe("takes.the.first.id");
  FakeClient& client =
      rig.resumable({{"slow_client", {{"policy", "drop_oldest"}, {"max_events", 2}}}});
  client.subscribe("t.", {{"match", "prefix"}});
  client.call("wamp.session.add_testament", {"will", {"destroyed"}});
  publisher.publish("t.a", {"1"});
  client.disconnect();
  for (const char* name : {"2", "3", "4", "5"}) publisher.publish("t.b", {name});
}

const Seen kWholeState{"1", R"(drop_oldest "t." 2)", "4", "5"};
const Seen kToldOfRestart{"restart null null"};

Seen come_back(ResumeRig& rig, const std::string& id = kId) {
  FakeClient& client = rig.login({{"resume", id}});
  subscribe_to_gaps(client);
  Seen seen = rig.read(client);
  client.subscribe("t.", {{"match", "prefix"}});
  for (const std::string& more : rig.read(client)) seen.push_back(more);
  return seen;
}

struct Restarts {
  std::string saved_file() const {
    ResumeRig rig(options);
    leave_state(rig);
    rig.stop();
    std::ifstream file(options.file, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  void write(const std::string& bytes) const {
    std::ofstream(options.file, std::ios::binary) << bytes;
  }

  ScratchDirectory scratch;
  ResumeRig::Options options{.file = scratch.path() / "realm1.resume"};
};

}  // namespace

TEST_CASE_FIXTURE(Restarts, "a state opens whole after a clean stop, also from format version 1") {
  SUBCASE("written now") { saved_file(); }
  SUBCASE("version 1") { std::filesystem::copy("tests/resume/version_1.resume", options.file); }
  ResumeRig rig(options);
  FakeClient& watcher = rig.login({});
  watcher.subscribe("will");
  CHECK(come_back(rig) == kWholeState);
  CHECK(come_back(rig, kId + "new").empty());
  watcher.send_message({48, 9, Value::object(), "wamp.session.kill_all"});
  CHECK(watcher.next_event_args() == Value::array({"destroyed"}));
}

TEST_CASE_FIXTURE(Restarts, "a restart keeps what is left of the window, and what has expired") {
  for (const Duration uptime : {90s, 30s}) {
    ResumeRig rig(options);
    if (uptime == 90s) leave_state(rig);
    CHECK(rig.registry.parked().size() == 1);
    rig.advance(uptime);
    rig.stop();
  }
  ResumeRig rig(options);
  CHECK(come_back(rig) == Seen{"expired null null"});
}

TEST_CASE_FIXTURE(Restarts, "for one window after a crash, every unknown ID is told") {
  SUBCASE("the states were made in that run") {
    ResumeRig crashed(options);
    leave_state(crashed);
  }
  SUBCASE("they were restored in it") {
    saved_file();
    const ResumeRig crashed(options);
  }
  ResumeRig(options).stop();
  ResumeRig rig(options);
  CHECK(come_back(rig) == kToldOfRestart);
  CHECK(come_back(rig, kId + "other") == kToldOfRestart);
  rig.advance(2min);
  CHECK(come_back(rig, kId + "later").empty());
}

TEST_CASE_FIXTURE(Restarts, "a router that has no resumable client leaves no file") {
  ResumeRig rig(options);
  rig.login({}).subscribe("a");
  CHECK_FALSE(std::filesystem::exists(options.file));
  rig.resumable().send_json(R"([6, {}, "wamp.close.normal"])");
  rig.stop();
  CHECK_FALSE(std::filesystem::exists(options.file));
}

TEST_CASE_FIXTURE(Restarts, "a damaged or cut file never gives a wrong event, or a silent loss") {
  const std::string whole = saved_file();
  std::size_t contained = 0;
  for (std::size_t at = 0; at < whole.size(); at += 3) {
    CAPTURE(at);
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ 0x10);
    write(at % 2 == 0 ? flipped : whole.substr(0, at));
    ResumeRig rig(options);
    Seen seen = come_back(rig);
    if (seen == kWholeState) continue;
    if (std::erase(seen, "corrupt null null") == 1) {
      ++contained;
      CHECK(seen.size() == kWholeState.size() - 1);
      const auto [kept, lost] = std::ranges::mismatch(seen, kWholeState);
      CHECK(std::equal(kept, seen.end(), lost + 1, kWholeState.end()));
      continue;
    }
    REQUIRE(!seen.empty());
    CHECK(seen.back() == kToldOfRestart.front());
    seen.pop_back();
    CHECK(std::ranges::mismatch(seen, kWholeState).in1 == seen.end());
  }
  CHECK(contained > 0);
}

TEST_CASE_FIXTURE(Restarts, "events that there is no time to save are reported") {
  {
    ResumeRig rig(options);
    leave_state(rig);
    rig.realm.shut_down();
    rig.file.value().save(0s);
  }
  ResumeRig rig(options);
  CHECK(come_back(rig) == kToldOfRestart);
}

TEST_CASE_FIXTURE(Restarts, "the smallest backlogs are saved first, in case time runs out") {
  ResumeRig rig(options);
  FakeClient& publisher = rig.login({});
  for (const std::size_t size : {3U, 6U, 1U, 5U, 2U, 4U}) {
    const std::string name = "backlog" + std::to_string(size);
    rig.login({{"resume", kId + name}}).subscribe(name);
    publisher.publish(name, {std::string(size * 100, 'x')});
  }
  rig.stop();
  std::ifstream file(options.file, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  for (int size = 1; size < 6; ++size) {
    CHECK(bytes.find("backlog" + std::to_string(size)) <
          bytes.find("backlog" + std::to_string(size + 1)));
  }
}

}  // namespace spillway::test
