#include "resume/state_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <boost/crc.hpp>
#include <boost/endian/buffers.hpp>
#include <fstream>
#include <map>
#include <thread>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "resume/transfer.hpp"

namespace spillway::resume {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormat = "SPWRSM01";
constexpr std::size_t kSizeBytes = 4;
constexpr std::size_t kChecksumBytes = 4;

std::string big_endian(std::size_t number) {
  const boost::endian::big_uint32_buf_t buffer(static_cast<std::uint32_t>(number));
  return {reinterpret_cast<const char*>(buffer.data()), sizeof buffer};
}

std::uint32_t checksum_of(std::string_view head, std::string_view bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(head.data(), head.size());
  crc.process_bytes(bytes.data(), bytes.size());
  return crc.checksum();
}

// Write errors stay in the stream, whose owner checks them once.
class FileSink final : public RecordSink {
 public:
  FileSink(std::FILE* file, const Timers& timers, Instant deadline)
      : file_(file), timers_(timers), deadline_(deadline) {}

  bool has_room() const override { return timers_.now() < deadline_ && std::ferror(file_) == 0; }

  void write(RecordType type, std::string_view bytes) override {
    const std::string head = big_endian(bytes.size()) + static_cast<char>(type);
    const std::string checksum = big_endian(checksum_of(head, bytes));
    for (const std::string_view part :
         {std::string_view(head), bytes, std::string_view(checksum)}) {
      if (!part.empty()) (void)std::fwrite(part.data(), 1, part.size(), file_);
    }
  }

 private:
  std::FILE* file_;
  const Timers& timers_;
  Instant deadline_;
};

class RecordReader {
 public:
  struct Record {
    RecordType type;
    std::string bytes;
  };

  explicit RecordReader(const fs::path& path) : file_(path, std::ios::binary) {
    std::error_code unreadable;
    left_ = fs::file_size(path, unreadable);
    if (unreadable) left_ = 0;
  }

  bool at_end() const { return left_ == 0; }

  // Returns fewer bytes only by returning none. A damaged size must not decide an allocation.
  std::string take(std::uint64_t size) {
    if (size > left_) return {};
    left_ -= size;
    std::string bytes(size, '\0');
    return file_.read(bytes.data(), static_cast<std::streamsize>(size)) ? bytes : std::string();
  }

  // Empty if the record is incomplete or damaged.
  std::optional<Record> next() {
    const std::string head = take(kSizeBytes + 1);
    if (head.empty()) return std::nullopt;
    std::string bytes = take(read_big_endian(std::string_view(head).substr(0, kSizeBytes)));
    if (take(kChecksumBytes) != big_endian(checksum_of(head, bytes))) return std::nullopt;
    return Record{static_cast<RecordType>(head.back()), std::move(bytes)};
  }

 private:
  std::ifstream file_;
  std::uint64_t left_ = 0;
};

// The realm's loop is blocked, so its timers, which apply the budgets, must be run from here.
void wait_for_spill_thread(Timers& timers) {
  std::this_thread::sleep_for(std::chrono::microseconds(100));
  timers.run_due();
}

bool is_frame(RecordType type) {
  return type == RecordType::sent_frame || type == RecordType::unsent_frame;
}

void report_corrupt_frame(const Importer& importer, Context& context) {
  spdlog::error("realm {}: a parked session's saved event is corrupt, and is left out",
                context.realm.settings().name);
  context.totals.count(policy::DropReason::corrupt, 1);
  if (State* state = importer.state())
    state->ensure_queue().imported(false).push(policy::Gap::of_all("corrupt"));
}

// A damaged record costs only its own event or state, if the record after it can be found.
std::optional<Failure> read_states(RecordReader& reader, Registry& registry,
                                   std::string_view gap_reason) {
  const Failure damaged{"a record is damaged or missing"};
  std::optional<Importer> importer;
  bool has_lost_state = false;
  const auto stop = [&](const Failure& failure) {
    if (importer) importer->finish("restart");
    return failure;
  };
  for (std::size_t count = 1;; ++count) {
    auto record = reader.next();
    const bool follows_damage = !record;
    if (follows_damage) record = reader.next();
    if (!record) return stop(damaged);
    const bool is_within_state = is_frame(record->type) || record->type == RecordType::end_of_state;
    if (follows_damage && importer && is_within_state) {
      report_corrupt_frame(*importer, registry.context());
    } else if (follows_damage) {
      if (importer) importer->finish("restart");
      importer.reset();
      has_lost_state = true;
    }
    if (has_lost_state && !importer && is_within_state) continue;

    const auto& [type, bytes] = *record;
    if (importer && is_frame(type)) {
      importer->add_frame(type, bytes);
      constexpr std::size_t kFramesPerCheck = 16;
      while (count % kFramesPerCheck == 0 && importer->must_wait()) {
        wait_for_spill_thread(registry.context().timers());
      }
    } else if (importer && type == RecordType::end_of_state) {
      importer->finish(bytes.empty() ? gap_reason : bytes);
      importer->must_wait();
      importer.reset();
    } else if (!importer && type == RecordType::state) {
      auto begun = Importer::begin(registry, bytes);
      if (!begun) return begun.error();
      importer = std::move(*begun);
    } else if (!importer && type == RecordType::end_of_file) {
      return has_lost_state ? std::optional(damaged) : std::nullopt;
    } else if (type != RecordType::losses || !registry.lost().merge(bytes)) {
      return stop(damaged);
    }
  }
}

// A backlog may take longer to write than there is time for, and must not cost the others theirs.
std::vector<Key> smallest_first(Registry& registry) {
  std::multimap<std::uint64_t, Key> by_size;
  for (const Key& key : registry.keys())
    by_size.emplace(registry.find(key)->report().queued_bytes, key);
  std::vector<Key> keys;
  keys.reserve(by_size.size());
  for (const auto& [bytes, key] : by_size) keys.push_back(key);
  return keys;
}

}  // namespace

StateFile::StateFile(Registry& registry, fs::path path,
                     std::function<std::optional<Failure>()> claim, bool in_cluster)
    : registry_(registry),
      path_(std::move(path)),
      claim_(std::move(claim)),
      gap_reason_(in_cluster ? "restart" : ""),
      realm_name_(registry.context().realm.settings().name) {
  registry.before_first_state([this] { mark_in_use(); });
}

void StateFile::load() {
  if (std::error_code absent; !fs::exists(path_, absent)) return;
  RecordReader reader(path_);
  // The open file stays readable. A crash from here on must not load these states again.
  mark_in_use();
  std::optional<Failure> failure;
  if (const std::string format = reader.take(kFormat.size()); format != kFormat) {
    failure = {fmt::format("it starts with {}, and this release reads {}", quote(format), kFormat)};
  } else if (reader.at_end()) {
    failure = {"the last run did not stop cleanly"};
  } else {
    failure = read_states(reader, registry_, gap_reason_);
  }
  if (const std::size_t restored = registry_.parked().size(); restored > 0) {
    spdlog::info("realm {}: restored {} parked sessions", realm_name_, restored);
  }
  if (!failure) return;
  registry_.lost().suspect_all();
  spdlog::warn("realm {}: clients that cannot resume will be told, as {} is incomplete: {}",
               realm_name_, path_.string(), failure->message);
}

void StateFile::save(Duration timeout) {
  const std::vector<Key> keys = smallest_first(registry_);
  if (keys.empty() && (!is_in_use_ || registry_.lost().empty())) {
    if (std::error_code ignored; is_in_use_) fs::remove(path_, ignored);
    return;
  }
  Timers& timers = registry_.context().timers();
  std::size_t cut_short = 0;
  const auto failure = replace([&](std::FILE* file) {
    FileSink sink(file, timers, timers.now() + timeout);
    for (const Key& key : keys) {
      State* state = registry_.find(key);
      if (state == nullptr) continue;
      if (state->is_stale) {
        registry_.end(*state, Ending::closed);
        continue;
      }
      Exporter exporter(registry_, *state, sink);
      bool is_whole = false;
      while (!(is_whole = exporter.write_frames()) && sink.has_room())
        wait_for_spill_thread(timers);
      exporter.finish(is_whole ? gap_reason_ : "restart", Ending::saved);
      cut_short += is_whole ? 0 : 1;
    }
    sink.write(RecordType::losses, registry_.lost().encode());
    sink.write(RecordType::end_of_file, {});
  });
  if (failure) {
    return spdlog::error("realm {}: {} parked sessions are lost: {}", realm_name_, keys.size(),
                         failure->message);
  }
  spdlog::info("realm {}: saved {} parked sessions", realm_name_, keys.size());
  if (cut_short == 0) return;
  spdlog::warn(
      "realm {}: the events of {} parked sessions were not all saved within shutdown_timeout",
      realm_name_, cut_short);
}

void StateFile::mark_in_use() {
  if (is_in_use_) return;
  const auto failure = replace([](std::FILE* /*file*/) {});
  is_in_use_ = !failure;
  if (!failure) return;
  spdlog::warn("realm {}: after a crash, only clients that give resume_after will be told: {}",
               realm_name_, failure->message);
}

std::optional<Failure> StateFile::replace(const std::function<void(std::FILE*)>& write_records) {
  if (auto failure = claim_()) return failure;
  const fs::path temporary = fs::path(path_) += ".new";
  const auto failed = [&] {
    Failure failure{fmt::format("cannot write {}: {}", temporary.string(), errno_text())};
    ::unlink(temporary.c_str());
    return failure;
  };
  // Only the router's own user may read it, since it holds events.
  const int descriptor = ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      descriptor < 0 ? nullptr : ::fdopen(descriptor, "w"), std::fclose);
  if (!file) return failed();
  (void)std::fwrite(kFormat.data(), 1, kFormat.size(), file.get());
  write_records(file.get());
  if (std::fflush(file.get()) != 0 || std::ferror(file.get()) != 0 || ::fsync(descriptor) != 0 ||
      ::rename(temporary.c_str(), path_.c_str()) != 0) {
    return failed();
  }
  const Descriptor directory(::open(path_.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  ::fsync(directory.get());
  return std::nullopt;
}

}  // namespace spillway::resume
