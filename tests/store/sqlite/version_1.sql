-- A dump of a database that format version 1 wrote. Every later release must open it: never edit it.
PRAGMA auto_vacuum = 2;
PRAGMA application_id = 1397771351;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE append_keys (
  stream INTEGER NOT NULL, key TEXT NOT NULL, sequence INTEGER NOT NULL, time INTEGER NOT NULL,
  PRIMARY KEY (stream, key)) WITHOUT ROWID;
INSERT INTO "append_keys" VALUES(1,'append third',3,1798204946677166);
CREATE TABLE blocks (
  position INTEGER PRIMARY KEY, -- of the last of 500 events
  earliest INTEGER NOT NULL, latest INTEGER NOT NULL,
  publications BLOB NOT NULL);
CREATE TABLE clock (skew INTEGER NOT NULL);
INSERT INTO "clock" VALUES(0);
CREATE TABLE events (
  position INTEGER PRIMARY KEY, -- stream << 48 | sequence
  publication INTEGER NOT NULL, time INTEGER NOT NULL, size INTEGER NOT NULL,
  topic TEXT NOT NULL, attributes BLOB NOT NULL,
  serializer INTEGER NOT NULL, args BLOB NOT NULL, kwargs BLOB NOT NULL);
INSERT INTO "events" VALUES(281474976710657,7677153819971525,1798204946658659,17,'shop.order.new',X'',0,X'5B315D',X'');
INSERT INTO "events" VALUES(281474976710658,8629302686578648,1798204946673202,17,'shop.order.new',X'',0,X'5B325D',X'');
INSERT INTO "events" VALUES(281474976710659,6536584978059036,1798204946677166,17,'shop.order.new',X'',0,X'5B335D',X'');
CREATE TABLE fired_keys (
  key TEXT NOT NULL, due INTEGER NOT NULL, id INTEGER NOT NULL, time INTEGER NOT NULL,
  PRIMARY KEY (key, due)) WITHOUT ROWID;
CREATE TABLE queues (
  id INTEGER PRIMARY KEY, stream TEXT NOT NULL, name TEXT NOT NULL,
  ack_timeout_ms INTEGER NOT NULL, max_attempts INTEGER NOT NULL,
  cursor INTEGER NOT NULL, -- up to here, an event is finished unless it is in `unfinished`
  missed INTEGER NOT NULL,
  UNIQUE (stream, name));
INSERT INTO "queues" VALUES(1,'orders','packers',30000,5,3,0);
CREATE TABLE schedules (
  revision INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER NOT NULL UNIQUE, key TEXT,
  state INTEGER NOT NULL, -- 0 at a fixed time, 1 after a delay (due is less the skew), 2 taken
  due INTEGER NOT NULL, topic TEXT NOT NULL,
  serializer INTEGER NOT NULL, args BLOB NOT NULL, kwargs BLOB NOT NULL);
INSERT INTO "schedules" VALUES(1,39333438375126,'far',0,4102444800000000,'alarm',0,X'5B2272696E67225D',X'');
CREATE TABLE streams (
  id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
  first INTEGER NOT NULL, last INTEGER NOT NULL, bytes INTEGER NOT NULL);
INSERT INTO "streams" VALUES(1,'orders',1,3,51);
CREATE TABLE unfinished (
  queue INTEGER NOT NULL, sequence INTEGER NOT NULL, attempts INTEGER NOT NULL,
  state INTEGER NOT NULL, -- 0 waiting, 1 leased, 2 dead
  due INTEGER NOT NULL, -- less the skew; 0 for at once, and unless it is waiting
  PRIMARY KEY (queue, sequence)) WITHOUT ROWID;
INSERT INTO "unfinished" VALUES(1,2,1,0,0);
INSERT INTO "unfinished" VALUES(1,3,1,0,0);
CREATE INDEX append_keys_by_time ON append_keys (time);
CREATE INDEX unfinished_by_state ON unfinished (queue, state, due, sequence);
CREATE UNIQUE INDEX schedules_by_key ON schedules (key) WHERE key IS NOT NULL;
CREATE INDEX schedules_by_due ON schedules (state, due);
CREATE INDEX fired_keys_by_time ON fired_keys (time);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('schedules',1);
COMMIT;
