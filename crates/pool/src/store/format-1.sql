-- A store of format 1, as a backup has it. Every later release must open it, so never change this.
PRAGMA application_id = 1836413812;
PRAGMA user_version = 1;
CREATE TABLE pool (last_number INTEGER NOT NULL, definition TEXT NOT NULL,
                       revision INTEGER NOT NULL, boot TEXT NOT NULL, syncs INTEGER NOT NULL);
INSERT INTO pool VALUES(2,'load_average = 5',1,'backup',2);
CREATE TABLE nodes (name TEXT PRIMARY KEY, member TEXT NOT NULL);
INSERT INTO nodes VALUES('a','{"profile":{"endpoint":{"name":"a","addresses":["127.0.0.1/8"],"port":29717},"identity":2097178637588317522,"release":"0.1.0+d7ca3ee8","login":null,"inventory":{"architecture":"x86_64","system":"Debian GNU/Linux 12 (bookworm)","kernel":"6.1.0","cpus":[0,1],"cores":2,"memory_bytes":25273536512,"scratch":"/tmp","scratch_bytes":270553174016,"gpus":[],"means":{"cpus":"cgroup-v1","memory":"cgroup-v1","gpus":"variable","remark":null}}},"standing":{"slots":2,"memory_bytes":25273536512,"drain":null,"sickness":null}}');
CREATE TABLE jobs (id TEXT PRIMARY KEY, is_settled INTEGER NOT NULL,
                       ended_at_ms INTEGER, record TEXT NOT NULL);
INSERT INTO jobs VALUES('1',1,1798711102452,'{"job":{"id":"1","user":"ann","command":["true"],"origin":"a","partition":"all","ranks":1,"submitted_at_ms":1798711102430,"started_at_ms":1798711102430},"berths":{"a":{"share":{"ranks":1,"slots":1,"memory_bytes":null,"gpus":0,"exclusive":false},"stage":{"over":{"cpu_seconds":0.009014,"peak_memory_bytes":18829312}}}},"status":0,"reason":null,"ended_at_ms":1798711102452,"is_withdrawn":false,"lack":null}');
INSERT INTO jobs VALUES('2',0,NULL,'{"job":{"id":"2","user":"ann","command":["sleep","2"],"origin":"a","partition":"all","ranks":1,"submitted_at_ms":1798711102459,"started_at_ms":1798711102459},"berths":{"a":{"share":{"ranks":1,"slots":1,"memory_bytes":null,"gpus":0,"exclusive":false},"stage":"held"}},"status":null,"reason":null,"ended_at_ms":null,"is_withdrawn":false,"lack":null}');
CREATE INDEX jobs_by_end ON jobs (ended_at_ms) WHERE ended_at_ms IS NOT NULL;
CREATE INDEX unsettled_jobs ON jobs (id) WHERE NOT is_settled;
