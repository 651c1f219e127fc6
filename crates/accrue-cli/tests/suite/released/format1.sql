-- A dump of dw.db after commit ac8ad08 ran accrue.toml once, with --now 2026-03-01T00:00:00Z. Do not edit.
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE IF NOT EXISTS "_accrue_state" ( /* Made by accrue */
  "pipeline_id" TEXT,
  "pipeline" TEXT,
  "target" TEXT,
  "format" INTEGER,
  "state" TEXT
);
INSERT INTO _accrue_state VALUES('ee65191f5eb75f9ab60cd6d19d232ed7','followed','followed',1,'{"fingerprint":"436f0c2b2dd5c6065add00f36643a9b9","columns":["id","n","day"],"copied":["id","n","day"],"key":["id"],"rewrites":null,"succeeded_at":"2026-03-01T00:00:00Z","rejects":0,"source":null,"target":null,"target_rows":null,"position":{"settled":"3","pending":[]},"canaries":[{"key":["1"],"hash":"-3870903581852853956"},{"key":["1"],"hash":null},{"key":["3"],"hash":null}],"followed":null,"dimensions":null,"files":[]}');
INSERT INTO _accrue_state VALUES('024427757143123b2a3cacbcf32481d1','hashed','hashed',1,'{"fingerprint":"3d41c424e9998325a5f3ca46774db3b1","columns":["id","n","day"],"copied":["id","n","day"],"key":["id"],"rewrites":null,"succeeded_at":"2026-03-01T00:00:00Z","rejects":0,"source":{"hashes":{"entries":3}},"target":{"hashes":{"entries":3}},"target_rows":null,"position":null,"canaries":[],"followed":null,"dimensions":null,"files":[]}');
INSERT INTO _accrue_state VALUES('7edf903aee00a7308170ca83fb3329bb','versions','versions',1,'{"fingerprint":"c785c0643ecf8a824231e09473c4e598","columns":["id","n","day","valid_from","is_current"],"copied":["id","n","day"],"key":["id"],"rewrites":null,"succeeded_at":"2026-03-01T00:00:00Z","rejects":0,"source":{"hashes":{"entries":3}},"target":{"hashes":{"entries":3}},"target_rows":null,"position":null,"canaries":[],"followed":null,"dimensions":null,"files":[]}');
INSERT INTO _accrue_state VALUES('222cacae26797c44f5c51a4f6ff96b02','log','log',1,'{"fingerprint":"440b61e034994cc6fea5a296a100da12","columns":["a","b"],"copied":["a","b"],"key":[],"rewrites":null,"succeeded_at":"2026-03-01T00:00:00Z","rejects":0,"source":{"mark":{"token":"519ae5bada7ae891bd5fc89151a2200e","rows":2}},"target":{"digests":{"":[2,13209099922711126050]}},"target_rows":null,"position":null,"canaries":[],"followed":null,"dimensions":null,"files":[{"path":"{folder}/log1.csv","stamp":null,"size":12,"hash":"fab90514b2129c8a26436c4342dda512","rows":2,"read_as":12369362900656916552,"heading":{"names":["a","b"],"has_commas":true},"profiles":[{"values":2,"truths":0,"times":0,"instants":0,"numbers":{"both":2,"only":[0,0],"doubt":null},"sizes":[[1,0],[1,0]],"has_codes":false,"dates":{"both":0,"only":[0,0],"doubt":null},"has_clock":false,"has_nanos":false,"odd":null},{"values":2,"truths":0,"times":0,"instants":0,"numbers":{"both":0,"only":[0,0],"doubt":null},"sizes":[[0,0],[0,0]],"has_codes":false,"dates":{"both":0,"only":[0,0],"doubt":null},"has_clock":false,"has_nanos":false,"odd":"''x''"}]}]}');
INSERT INTO _accrue_state VALUES('cbfad34e60e4e18242bdcbcc282bf254','detail','detail',1,'{"fingerprint":"2cea124afa6f2426b70226e9e2ce2fff","columns":["id","n","day"],"copied":["id","n","day"],"key":["id"],"rewrites":{"runs":["2dad496a-3a8e-4ae5-aacb-6c4ed6712fa2"],"revision":1,"periods":{"2026-01-01":1,"2026-02-01":1}},"succeeded_at":"2026-03-01T00:00:00Z","rejects":0,"source":{"hashes":{"entries":3}},"target":{"hashes":{"entries":3}},"target_rows":null,"position":null,"canaries":[],"followed":null,"dimensions":null,"files":[]}');
INSERT INTO _accrue_state VALUES('891500639d0a798c146ef2ab3405d527','mart','mart',1,'{"fingerprint":"3ee5e28d8c791da982b1aaefddddba60","columns":["month","total"],"copied":["month","total"],"key":[],"rewrites":{"runs":["c46a6399-d3dd-413f-a7cd-704425e90438"],"revision":1,"periods":{"2026-01-01":1,"2026-02-01":1}},"succeeded_at":"2026-03-01T00:00:00Z","rejects":0,"source":null,"target":{"digests":{"":[2,12493050069019847664]}},"target_rows":null,"position":null,"canaries":[],"followed":{"run":"2dad496a-3a8e-4ae5-aacb-6c4ed6712fa2","others":""},"dimensions":null,"files":[]}');
INSERT INTO _accrue_state VALUES('1740d78e22d9e38343a68138c9ee5c99','rejecting','rejecting',1,'{"fingerprint":"4ec726d4ac750a3e0d2d98f9141b3636","columns":["id","share"],"copied":[],"key":["id"],"rewrites":null,"succeeded_at":"2026-03-01T00:00:00Z","rejects":1,"source":{"hashes":{"entries":3}},"target":{"hashes":{"entries":2}},"target_rows":null,"position":null,"canaries":[],"followed":null,"dimensions":null,"files":[]}');
CREATE TABLE IF NOT EXISTS "_accrue_hashes" ( /* Made by accrue */
  "pipeline_id" TEXT,
  "side" TEXT,
  "entries" BLOB
);
INSERT INTO _accrue_hashes VALUES('024427757143123b2a3cacbcf32481d1','source',X'a2f84d9921dc08bc3c99df83b3c947ca2fb94a77d0b2c4687f2c2222ef12df47f4a0a4e4eacd19e6f86b201a905c0bd8');
INSERT INTO _accrue_hashes VALUES('024427757143123b2a3cacbcf32481d1','target',X'a2f84d9921dc08bc3c99df83b3c947ca2fb94a77d0b2c4687f2c2222ef12df47f4a0a4e4eacd19e6f86b201a905c0bd8');
INSERT INTO _accrue_hashes VALUES('7edf903aee00a7308170ca83fb3329bb','source',X'a2f84d9921dc08bc3c99df83b3c947ca2fb94a77d0b2c4687f2c2222ef12df47f4a0a4e4eacd19e6f86b201a905c0bd8');
INSERT INTO _accrue_hashes VALUES('7edf903aee00a7308170ca83fb3329bb','target',X'a2f84d9921dc08bc3c99df83b3c947ca2fb94a77d0b2c4687f2c2222ef12df47f4a0a4e4eacd19e6f86b201a905c0bd8');
INSERT INTO _accrue_hashes VALUES('cbfad34e60e4e18242bdcbcc282bf254','source',X'a2f84d9921dc08bc3c99df83b3c947ca2fb94a77d0b2c4687f2c2222ef12df47f4a0a4e4eacd19e6f86b201a905c0bd8');
INSERT INTO _accrue_hashes VALUES('cbfad34e60e4e18242bdcbcc282bf254','target',X'a2f84d9921dc08bc3c99df83b3c947ca2fb94a77d0b2c4687f2c2222ef12df47f4a0a4e4eacd19e6f86b201a905c0bd8');
INSERT INTO _accrue_hashes VALUES('1740d78e22d9e38343a68138c9ee5c99','source',X'a2f84d9921dc08bcd5d6aca926c7869e2fb94a77d0b2c468ae317a1373e67888f4a0a4e4eacd19e61521ddc780208220');
INSERT INTO _accrue_hashes VALUES('1740d78e22d9e38343a68138c9ee5c99','target',X'a2f84d9921dc08bc9aaf0307933c2e98f4a0a4e4eacd19e6fae1f1a700de6c7b');
CREATE TABLE IF NOT EXISTS "_accrue_rejects" ( /* Made by accrue */
  "pipeline_id" TEXT,
  "pipeline" TEXT,
  "target" TEXT,
  "row_key" TEXT,
  "column_name" TEXT,
  "reason" TEXT,
  "row_data" TEXT,
  "rejected_at" TIMESTAMPTZ,
  "key_hash" INTEGER
);
INSERT INTO _accrue_rejects VALUES('1740d78e22d9e38343a68138c9ee5c99','rejecting','rejecting','id = 2','share','share has no value: Divide by zero error','{"id":2,"share":"2"}','2026-03-01 00:00:00+00:00',7549355483804121391);
CREATE TABLE IF NOT EXISTS "_accrue_runs" ( /* Made by accrue */
  "pipeline_id" TEXT,
  "pipeline" TEXT,
  "target" TEXT,
  "run_number" INTEGER,
  "run_id" TEXT,
  "started_at" TIMESTAMPTZ,
  "status" TEXT,
  "result" TEXT
);
INSERT INTO _accrue_runs VALUES('ee65191f5eb75f9ab60cd6d19d232ed7','followed','followed',1,'83deae46-be02-49b5-8b78-155b0a96f5d3','2026-03-01 00:00:00+00:00','success','{"pipeline":"followed","table_destination":"followed","status":"success","rows_extracted":3,"rows_loaded":3,"rows_inserted":3,"rows_updated":0,"rows_unchanged":0,"rows_duplicate":0,"rows_rejected":0,"rows_deleted":0,"rows_different":0,"rows_only_in_target":0,"rows_transferred":3,"partitions":[],"strategy":"first load","seconds":0.141020399,"sample_data":[]}');
INSERT INTO _accrue_runs VALUES('024427757143123b2a3cacbcf32481d1','hashed','hashed',1,'e57e47e5-c4e2-4d6b-a33f-c74c018add4a','2026-03-01 00:00:00+00:00','success','{"pipeline":"hashed","table_destination":"hashed","status":"success","rows_extracted":3,"rows_loaded":3,"rows_inserted":3,"rows_updated":0,"rows_unchanged":0,"rows_duplicate":0,"rows_rejected":0,"rows_deleted":0,"rows_different":0,"rows_only_in_target":0,"rows_transferred":3,"partitions":[],"strategy":"first load","seconds":0.192410507,"sample_data":[]}');
INSERT INTO _accrue_runs VALUES('7edf903aee00a7308170ca83fb3329bb','versions','versions',1,'48d15b4b-8f60-43c4-9bb5-729096a9a88f','2026-03-01 00:00:00+00:00','success','{"pipeline":"versions","table_destination":"versions","status":"success","rows_extracted":3,"rows_loaded":3,"rows_inserted":3,"rows_updated":0,"rows_unchanged":0,"rows_duplicate":0,"rows_rejected":0,"rows_deleted":0,"rows_different":0,"rows_only_in_target":0,"rows_transferred":3,"partitions":[],"strategy":"first load","seconds":0.06477411,"sample_data":[]}');
INSERT INTO _accrue_runs VALUES('222cacae26797c44f5c51a4f6ff96b02','log','log',1,'ce0aaa93-add0-4184-8887-4cc686e9e67c','2026-03-01 00:00:00+00:00','success','{"pipeline":"log","table_destination":"log","status":"success","rows_extracted":2,"rows_loaded":2,"rows_inserted":2,"rows_updated":0,"rows_unchanged":0,"rows_duplicate":0,"rows_rejected":0,"rows_deleted":0,"rows_different":0,"rows_only_in_target":0,"rows_transferred":2,"partitions":[],"strategy":"first load","seconds":0.039153993,"sample_data":[]}');
INSERT INTO _accrue_runs VALUES('cbfad34e60e4e18242bdcbcc282bf254','detail','detail',1,'2dad496a-3a8e-4ae5-aacb-6c4ed6712fa2','2026-03-01 00:00:00+00:00','success','{"pipeline":"detail","table_destination":"detail","status":"success","rows_extracted":3,"rows_loaded":3,"rows_inserted":3,"rows_updated":0,"rows_unchanged":0,"rows_duplicate":0,"rows_rejected":0,"rows_deleted":0,"rows_different":0,"rows_only_in_target":0,"rows_transferred":3,"partitions":["2026-01-01","2026-02-01"],"strategy":"first load","seconds":0.039955579,"sample_data":[]}');
INSERT INTO _accrue_runs VALUES('891500639d0a798c146ef2ab3405d527','mart','mart',1,'c46a6399-d3dd-413f-a7cd-704425e90438','2026-03-01 00:00:00+00:00','success','{"pipeline":"mart","table_destination":"mart","status":"success","rows_extracted":2,"rows_loaded":2,"rows_inserted":2,"rows_updated":0,"rows_unchanged":0,"rows_duplicate":0,"rows_rejected":0,"rows_deleted":0,"rows_different":0,"rows_only_in_target":0,"rows_transferred":0,"partitions":["2026-01-01","2026-02-01"],"strategy":"first load","seconds":0.09275575,"sample_data":[]}');
INSERT INTO _accrue_runs VALUES('1740d78e22d9e38343a68138c9ee5c99','rejecting','rejecting',1,'823363da-3ff9-48b1-957d-1a59da2d8404','2026-03-01 00:00:00+00:00','success','{"pipeline":"rejecting","table_destination":"rejecting","status":"success","rows_extracted":3,"rows_loaded":2,"rows_inserted":2,"rows_updated":0,"rows_unchanged":0,"rows_duplicate":0,"rows_rejected":1,"rows_deleted":0,"rows_different":0,"rows_only_in_target":0,"rows_transferred":3,"partitions":[],"strategy":"first load","seconds":0.327655707,"sample_data":[]}');
CREATE TABLE IF NOT EXISTS "followed" ( /* Made by accrue */
  "id" INTEGER not null,
  "n" INTEGER,
  "day" DATE,
  primary key ("id")
);
INSERT INTO followed VALUES(1,1,'2026-01-05');
INSERT INTO followed VALUES(2,2,'2026-02-05');
INSERT INTO followed VALUES(3,3,'2026-02-06');
CREATE TABLE IF NOT EXISTS "hashed" ( /* Made by accrue */
  "id" INTEGER not null,
  "n" INTEGER,
  "day" DATE,
  primary key ("id")
);
INSERT INTO hashed VALUES(1,1,'2026-01-05');
INSERT INTO hashed VALUES(2,2,'2026-02-05');
INSERT INTO hashed VALUES(3,3,'2026-02-06');
CREATE TABLE IF NOT EXISTS "versions" ( /* Made by accrue */
  "sk" INTEGER primary key autoincrement,
  "id" INTEGER not null,
  "n" INTEGER,
  "day" DATE,
  "valid_from" TIMESTAMPTZ,
  "valid_to" TIMESTAMPTZ,
  "is_current" BOOLEAN
);
INSERT INTO versions VALUES(1,1,1,'2026-01-05','2026-03-01 00:00:00+00:00',NULL,1);
INSERT INTO versions VALUES(2,2,2,'2026-02-05','2026-03-01 00:00:00+00:00',NULL,1);
INSERT INTO versions VALUES(3,3,3,'2026-02-06','2026-03-01 00:00:00+00:00',NULL,1);
CREATE TABLE IF NOT EXISTS "log" ( /* Made by accrue */
  "a" INTEGER,
  "b" TEXT
);
INSERT INTO log VALUES(1,'x');
INSERT INTO log VALUES(1,'x');
CREATE TABLE IF NOT EXISTS "detail" ( /* Made by accrue */
  "id" INTEGER not null,
  "n" INTEGER,
  "day" DATE,
  primary key ("id")
);
INSERT INTO detail VALUES(1,1,'2026-01-05');
INSERT INTO detail VALUES(2,2,'2026-02-05');
INSERT INTO detail VALUES(3,3,'2026-02-06');
CREATE TABLE IF NOT EXISTS "mart" ( /* Made by accrue */
  "month" TEXT,
  "total" INTEGER
);
INSERT INTO mart VALUES('2026-01-01',1);
INSERT INTO mart VALUES('2026-02-01',5);
CREATE TABLE IF NOT EXISTS "rejecting" ( /* Made by accrue */
  "id" INTEGER not null,
  "share" INTEGER,
  primary key ("id")
);
INSERT INTO rejecting VALUES(1,-6);
INSERT INTO rejecting VALUES(3,6);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('versions',3);
CREATE INDEX "_accrue_state_pipeline_id_24cf3fc" on "_accrue_state" ("pipeline_id");
CREATE INDEX "_accrue_hashes_pipeline_id_e65bd707" on "_accrue_hashes" ("pipeline_id");
CREATE INDEX "_accrue_rejects_pipeline_id_60ebbec5" on "_accrue_rejects" ("pipeline_id");
CREATE INDEX "_accrue_runs_pipeline_id_aaf35e7f" on "_accrue_runs" ("pipeline_id");
CREATE INDEX "versions_id_89687c9" on "versions" ("id");
CREATE INDEX "detail_day_d213b729" on "detail" ("day");
CREATE INDEX "mart_month_eaeb49d2" on "mart" ("month");
COMMIT;
