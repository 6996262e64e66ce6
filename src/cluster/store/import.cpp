#include "cluster/store/import.hpp"

#include "cluster/log/jetstream_log.hpp"
#include "cluster/names.hpp"
#include "cluster/nats/connection.hpp"
#include "cluster/store/hub.hpp"
#include "policy/auth/crypto.hpp"
#include "policy/log.hpp"
#include "store/streams/archive.hpp"
#include "store/streams/sqlite_store.hpp"

namespace spillway::cluster::jetstore {
namespace {

using store::streams::Archive;

constexpr Portion kImportedAtOnce{2048, std::size_t{4} << 20};

SharedState state_in(Archive& archive, Imported& counts) {
  using Stage = QueueState::Stage;
  SharedState state;
  for (const Archive::Queue& queue : archive.queues()) {
    QueueState made(++state.queues_made, queue.settings, queue.cursor, queue.missed);
    for (const auto& [sequence, attempts, dead, due] : queue.unfinished) {
      made.set(sequence, {dead ? Stage::dead : Stage::waiting, attempts, due});
    }
    state.queues.emplace(queue.name, std::move(made));
    ++counts.queues;
  }
  for (Schedule& schedule : archive.schedules()) {
    const auto put = state.schedules.put(std::move(schedule), std::nullopt, Time{});
    if (!put) throw std::runtime_error(put.error().message);
    ++counts.schedules;
  }
  for (const auto& [key, due, id, time] : archive.fired_keys()) {
    state.schedules.remember_fired(key, due, id, time);
  }
  return state;
}

// Its methods throw std::runtime_error.
class Importer {
 public:
  Importer(const Settings& settings, const std::string& realm, Archive& archive)
      : archive_(archive),
        bus_(nats::connect(settings, "spillway import", timers_,
                           [](const auto& /*flush() does it*/) {})),
        ledger_(*bus_, timers_,
                [&](std::string_view name, Machine& machine) {
                  return open_log(*bus_, timers_, settings, realm, name, machine);
                }),
        around_{*bus_, timers_, ledger_, prefix_of(settings, realm), settings.replicas} {
    ledger_.is_importer = true;
  }

  Imported run() {
    Imported counts;
    const std::string snapshot = pack(state_in(archive_, counts));
    const auto spans = archive_.streams();
    entry::BeginImport begin{digest_of(spans, snapshot)};
    for (const auto& [name, held] : spans) {
      begin.offsets[name] = held.first - 1;
      ++counts.streams;
      counts.events += held.last + 1 - held.first;
    }

    await<std::monostate>([&](Done done) { ledger_.when_open(std::move(done)); });
    if (ledger_.state().imported_from.empty()) check_no_events(spans);
    decide(begin);
    if (!ledger_.state().importing) return counts;
    for (const auto& [name, held] : spans) copy(name, held);
    decide(entry::FinishImport{begin.source, snapshot});
    return counts;
  }

 private:
  // Every request ends by itself.
  template <class T, class Ask>
  T await(const Ask& ask) {
    std::optional<Expected<T>> result;
    ask([&](Expected<T> answer) { result.emplace(std::move(answer)); });
    while (!bus_->flush([&] { return result.has_value(); }, kPatience)) continue;
    if (*result) return std::move(**result);
    throw std::runtime_error(result->error().message +
                             (ledger_.state().importing ? "; run the import again" : ""));
  }

  [[noreturn]] static void refuse(const std::string& what) {
    throw std::runtime_error("the cluster already holds other data of it: " + what);
  }

  std::string digest_of(const std::map<std::string, Span>& spans, const std::string& snapshot) {
    std::string all = pack(spans) + snapshot;
    for (const auto& [name, held] : spans) {
      for (const auto& last : archive_.events(name, held.last, {1})) {
        all += pack(Envelope::of(last.event));
      }
    }
    return policy::auth::to_hex(policy::auth::sha256(all));
  }

  OpenStream& stream(const std::string& name) {
    return streams_.try_emplace(name, around_, name, nullptr, nullptr).first->second;
  }

  Span held_by(const std::string& name) {
    return await<Span>([&](const Answer<Span>& answer) { stream(name).ask_held(answer); });
  }

  void check_no_events(std::map<std::string, Span> names) {
    for (const auto& [name, known] : ledger_.state().streams) names.try_emplace(name);
    for (const auto& [name, span] : names) {
      if (held_by(name).last > 0) refuse("events of stream " + quote(name));
    }
  }

  void decide(const Entry& entry) {
    const auto ask = [&](Answer<Verdict> answer) { ledger_.propose(entry, std::move(answer)); };
    if (!truth_of(await<Verdict>(ask)))
      refuse("queues, schedules or an import of another database");
  }

  void copy(const std::string& name, Span held) {
    Sequence last = held_by(name).last;
    check_same_event(name, last);
    while (last < held.last) {
      const auto batch = archive_.events(name, last + 1, kImportedAtOnce);
      const auto as_expected = std::make_shared<std::size_t>(0);
      for (const auto& [event, key] : batch) {
        stream(name).appender.append(
            event, {key, event.sequence - 1},
            [as_expected, sequence = event.sequence](const Expected<Appended>& result) {
              if (result && result->outcome != Appended::Outcome::conflict &&
                  result->sequence == sequence) {
                ++*as_expected;
              }
            });
      }
      await<std::monostate>(
          [&](Done done) { stream(name).appender.after_appends(std::move(done)); });
      if (batch.empty() || *as_expected != batch.size()) {
        throw std::runtime_error(
            fmt::format("the events of stream {} after sequence {} were not all stored; run the "
                        "import again",
                        quote(name), last));
      }
      last = batch.back().event.sequence;
    }
  }

  // A node may have appended just before the import began.
  void check_same_event(const std::string& name, Sequence sequence) {
    const Page page = await<Page>([&](const Answer<Page>& answer) {
      stream(name).reader.read({{sequence, sequence}, {1}}, answer);
    });
    if (page.events.empty()) return;
    const auto own = archive_.events(name, sequence, {1});
    if (own.empty() || own.front().event.publication != page.events.front().publication) {
      refuse("events of stream " + quote(name));
    }
  }

  Archive& archive_;
  SteadyClock clock_;
  Timers timers_{clock_};
  std::unique_ptr<Bus> bus_;
  Ledger ledger_;
  Site::Surroundings around_;
  std::map<std::string, OpenStream> streams_;
};

}  // namespace

Expected<Imported> import_realm(const Settings& settings,
                                const std::filesystem::path& data_directory,
                                const std::string& realm) {
  try {
    if (!std::filesystem::is_directory(data_directory)) {
      return Failure{"there is no data directory " + quote(data_directory.string())};
    }
    const store::DataDirectory directory(data_directory, false);
    const auto path = store::streams::database_path(directory, realm);
    const auto archive = std::filesystem::exists(path) ? Archive::open(path) : nullptr;
    return archive ? Importer(settings, realm, *archive).run() : Imported{};
  } catch (const std::runtime_error& error) {
    return Failure{fmt::format("cannot import realm {}: {}", quote(realm), error.what())};
  }
}

}  // namespace spillway::cluster::jetstore
