#include "cluster/store/import.hpp"

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "cluster/log/jetstream_log.hpp"
#include "cluster/names.hpp"
#include "cluster/nats/nats_bus.hpp"
#include "cluster/store/store_core.hpp"
#include "store/sqlite/database_exporter.hpp"
#include "store/sqlite/sqlite_store.hpp"

namespace spillway::cluster::jetstore {
namespace {

using store::DatabaseExporter;

constexpr BatchLimit kImportedAtOnce{2048, std::size_t{4} << 20};

StoreState state_in(DatabaseExporter& exporter, Imported& counts) {
  StoreState state;
  for (const DatabaseExporter::Queue& queue : exporter.queues()) {
    QueueState made(++state.queues_made, queue.settings, queue.cursor, queue.missed);
    for (const auto& [sequence, item] : queue.unfinished) made.set(sequence, item);
    if (queue.settings.filter) state.format = kFormat;
    state.queues.emplace(queue.name, std::move(made));
    ++counts.queues;
  }
  for (Schedule& schedule : exporter.schedules()) {
    const auto put = state.schedules.put(std::move(schedule), std::nullopt, Time{});
    if (!put) throw std::runtime_error(put.error().message);
    ++counts.schedules;
  }
  for (const auto& [key, due, id, time] : exporter.fired_keys()) {
    state.schedules.remember_fired(key, due, id, time);
  }
  return state;
}

// Its methods throw std::runtime_error.
class Importer {
 public:
  Importer(const Settings& settings, const std::string& realm, DatabaseExporter& exporter)
      : exporter_(exporter),
        bus_(nats::connect(settings, "spillway import", timers_,
                           [](const auto& /*flush() does it*/) {})),
        state_machine_(*bus_, timers_,
                       [&](std::string_view name, StateMachine& machine) {
                         return open_log(*bus_, timers_, settings, realm, name, machine);
                       }),
        reserve_(*bus_, timers_, state_machine_, prefix_of(settings, realm), settings.replicas),
        deps_{*bus_,
              timers_,
              state_machine_,
              reserve_,
              prefix_of(settings, realm),
              settings.replicas,
              settings.nats_streams} {
    state_machine_.is_importer = true;
  }

  Imported run() {
    Imported counts;
    const std::string snapshot = state_in(exporter_, counts).snapshot();
    const auto spans = exporter_.streams();
    entry::BeginImport begin{digest_of(spans, snapshot)};
    for (const auto& [name, retained] : spans) {
      begin.offsets[name] = retained.first - 1;
      ++counts.streams;
      counts.events += retained.last + 1 - retained.first;
    }

    await<std::monostate>([&](Done done) { state_machine_.when_open(std::move(done)); });
    const StoreState& state = state_machine_.state();
    if (state.imported_from.empty()) check_no_events(spans);
    if (state.imported_from.empty() || state.importing) check_no_earlier_release();
    commit(begin);
    if (!state.importing) return counts;
    commit(entry::Upgrade{});
    for (const auto& [name, retained] : spans) copy(name, retained);
    commit(entry::FinishImport{begin.source, snapshot});
    return counts;
  }

 private:
  // Needs no timeout, since every request has its own.
  template <class T, class Ask>
  T await(const Ask& ask) {
    std::optional<Expected<T>> result;
    ask([&](Expected<T> value) { result.emplace(std::move(value)); });
    while (!bus_->flush([&] { return result.has_value(); }, kQuorumTimeout)) continue;
    if (*result) return std::move(**result);
    throw std::runtime_error(result->error().message +
                             (state_machine_.state().importing ? "; run the import again" : ""));
  }

  [[noreturn]] static void refuse(const std::string& what) {
    throw std::runtime_error("the cluster already holds other data of it: " + what);
  }

  std::string digest_of(const std::map<std::string, SequenceRange>& spans,
                        const std::string& snapshot) {
    std::string all = pack(spans) + snapshot;
    for (const auto& [name, retained] : spans) {
      for (const auto& last : exporter_.events(name, retained.last, {1})) {
        all += pack(Envelope::of(last.event));
      }
    }
    return crypto::to_hex(crypto::sha256(all));
  }

  OpenStream& stream(const std::string& name) {
    return streams_.try_emplace(name, deps_, name).first->second;
  }

  SequenceRange retained_range_of(const std::string& name) {
    return await<SequenceRange>(
        [&](const Callback<SequenceRange>& callback) { stream(name).query_retained(callback); });
  }

  void check_no_events(std::map<std::string, SequenceRange> names) {
    for (const auto& [name, known] : state_machine_.state().streams) names.try_emplace(name);
    for (const auto& [name, range] : names) {
      if (retained_range_of(name).last > 0) refuse("events of stream " + quote(name));
    }
  }

  // The import upgrades the store, which would stop such nodes.
  void check_no_earlier_release() const {
    const StoreState& state = state_machine_.state();
    if (state.format == kFormat || state.holders().empty()) return;
    throw std::runtime_error(
        "the cluster has nodes of an earlier release: upgrade them, and run the import again");
  }

  void commit(const StoreEntry& entry) {
    const auto ask = [&](Callback<ApplyResult> callback) {
      state_machine_.propose(entry, std::move(callback));
    };
    if (!as_bool(await<ApplyResult>(ask)))
      refuse("queues, schedules or an import of another database");
  }

  void copy(const std::string& name, SequenceRange retained) {
    Sequence last = retained_range_of(name).last;
    check_same_event(name, last);
    while (last < retained.last) {
      const auto batch = exporter_.events(name, last + 1, kImportedAtOnce);
      const auto as_expected = std::make_shared<std::size_t>(0);
      const auto cause = std::make_shared<std::string>();
      for (const auto& [event, key] : batch) {
        stream(name).appender.append(
            event, {key, event.sequence - 1},
            [as_expected, cause, sequence = event.sequence](const Expected<AppendResult>& result) {
              if (!result) *cause = ": " + result.error().message;
              if (result && result->outcome != AppendResult::Outcome::conflict &&
                  result->sequence == sequence) {
                ++*as_expected;
              }
            });
      }
      await<std::monostate>(
          [&](Done done) { stream(name).appender.after_appends(std::move(done)); });
      if (batch.empty() || *as_expected != batch.size()) {
        throw std::runtime_error(
            fmt::format("the events of stream {} after sequence {} were not all stored{}; run the "
                        "import again",
                        quote(name), last, *cause));
      }
      last = batch.back().event.sequence;
    }
  }

  // A node may have appended just before the import began.
  void check_same_event(const std::string& name, Sequence sequence) {
    const Page page = await<Page>([&](const Callback<Page>& callback) {
      stream(name).reader.read({{sequence, sequence}, {1}}, callback);
    });
    if (page.events.empty() || page.events.front().is_corrupt) return;
    const auto own = exporter_.events(name, sequence, {1});
    if (own.empty() || own.front().event.publication != page.events.front().publication) {
      refuse("events of stream " + quote(name));
    }
  }

  DatabaseExporter& exporter_;
  SteadyClock clock_;
  Timers timers_{clock_};
  std::unique_ptr<Bus> bus_;
  StoreStateMachine state_machine_;
  StorageReserve reserve_;
  JetStreamStream::Dependencies deps_;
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
    const auto path = store::database_path(directory, realm);
    const auto exporter = std::filesystem::exists(path) ? DatabaseExporter::open(path) : nullptr;
    return exporter ? Importer(settings, realm, *exporter).run() : Imported{};
  } catch (const std::runtime_error& error) {
    return Failure{fmt::format("cannot import realm {}: {}", quote(realm), error.what())};
  }
}

}  // namespace spillway::cluster::jetstore
